#pragma once

#include "base/export.h"

// Another exported name for a function of this file. It is weak, so that a profiler may define it.
#define BELAY_ALIAS(alias, target) asm(".weak " #alias "\n.set " #alias ", " #target)
