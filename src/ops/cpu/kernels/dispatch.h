#pragma once

/// Declares `kernel`: the function template `name`, for this processor and for the type of `matrix`.
// NOLINTBEGIN(bugprone-macro-parentheses): a template's name can't stand in them.
#define LOCKSTEP_CHOOSE_KERNEL(name, matrix)        \
  HWY_EXPORT_T(name##_fp32, name<float>);           \
  HWY_EXPORT_T(name##_bf16, name<hwy::bfloat16_t>); \
  const auto kernel = (matrix).bf16 ? HWY_DYNAMIC_POINTER_T(name##_bf16) : HWY_DYNAMIC_POINTER_T(name##_fp32)
// NOLINTEND(bugprone-macro-parentheses)
