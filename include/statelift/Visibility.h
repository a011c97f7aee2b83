#pragma once

/// Marks what the shared library offers. All else in it, LLVM too, is hidden.
#define STATELIFT_API __attribute__((visibility("default")))
