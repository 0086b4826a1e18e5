#pragma once

namespace lockstep {

/// By default glibc hands each large block back to the system, and every step would fault its activations in again.
/// This stops that for the whole process, so it is for a program to call, and not for a library inside another's.
void keep_freed_memory();

}  // namespace lockstep
