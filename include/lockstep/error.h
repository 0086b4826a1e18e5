#pragma once

#include <stdexcept>
#include <string>

namespace lockstep {

/// A failure. The message is a few lines: where, what was found, what was expected, and what to try.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Bad options or input. Nothing has been overwritten.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A signal stopped the run. Training throws this after it has saved a checkpoint.
class Interrupted : public Error {
 public:
  Interrupted(int signal, const std::string& message) : Error(message), signal_(signal) {}
  int signal() const { return signal_; }

 private:
  int signal_;
};

}  // namespace lockstep
