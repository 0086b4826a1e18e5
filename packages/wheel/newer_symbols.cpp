// What code from GCC 15 needs of libstdc++ that the one of GCC 12 lacks. Each binary of the wheel links its own copy,
// and so runs on the system's libstdc++, as torch does.

#include <cxxabi.h>

#include <exception>
#include <ios>
#include <string>

template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);

#pragma GCC visibility push(hidden)

/// <iostream> only refers to this, to ask for a library that sets the standard streams up itself.
void streams_are_ready() asm("_ZSt21ios_base_library_initv");
void streams_are_ready() {}

extern "C" [[noreturn]] void __cxa_call_terminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}

#pragma GCC visibility pop

namespace {

const std::ios_base::Init kStreams;

}  // namespace
