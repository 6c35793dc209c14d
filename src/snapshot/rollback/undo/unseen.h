// The net beneath the notes: finds files that the job has probably changed by means that Belay cannot follow.
//
// A file does not say who changed it, and people and scripts change files beside a job all the time. So a change counts
// only where the log gives cause to blame the job: a rank had the file open for writing while it changed, or has
// written it and held it open at the checkpoint; or the change falls in a spell when a part of the job could not be
// followed at all.
#pragma once

#include <map>
#include <string>

#include "snapshot/rollback/undo/plan.h"

namespace belay::snapshot::rollback {

// Adds to the plan the files that have only grown. Returns the others by path, with why each cannot be rolled back.
// Throws SharedFile if a rank that goes on could be the cause.
std::map<std::string, std::string> find_unseen_changes(Plan& plan, const Request& request);

}  // namespace belay::snapshot::rollback
