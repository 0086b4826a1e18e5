#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "launch/job.h"
#include "options/request.h"
#include "tasks/tasks.h"

namespace lockstep {

/// A request, and what the program that received it adds.
struct Invocation : Request {
  Tasks tasks;                  ///< The built-in tasks, and the program's own.
  bool prints_metrics = false;  ///< Each line, on standard output: for the library that started the program.
};

// Each runs on every worker. The leader prints the results.
void run_train(const Invocation& request, const Job& job);
void run_evaluate(const Invocation& request, const Job& job);
void run_predict(const Invocation& request, const Job& job);
void run_embed(const Invocation& request, const Job& job);
void run_tokenize(const Request& request, const Job& job);

/// What the options of a command are when nobody gives them, before any model is opened.
std::vector<Given> defaults_of(const Command& command, Tasks tasks = task_kinds());

}  // namespace lockstep
