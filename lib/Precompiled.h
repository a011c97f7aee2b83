// The headers that nearly every file needs, and that take longest to parse.
#pragma once

#include "Dialect/Device/Ops.h"
#include "Dialect/Executor/Ops.h"
#include "Dialect/StableHLO/Ops.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

#include <complex>
#include <filesystem>
#include <map>
#include <variant>
