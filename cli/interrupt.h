#pragma once

namespace hasten::cli {

// From now on Ctrl-C, or a request to terminate, ends the program at once with status 1, and leaves no partial file.
// It does not wait for the work to notice, because a vendor's compile cannot be interrupted.
void exit_on_interrupt();

}  // namespace hasten::cli
