// Paths under /proc that name a restored process by an old id, or that ask for its program. identity.h has
// translate_proc_path(), for other interposers.
#pragma once

namespace belay::snapshot {

// Once, before the first checkpoint.
void note_program();

}  // namespace belay::snapshot
