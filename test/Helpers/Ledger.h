// A model for the tests of forks and of calls that overlap.
#pragma once

#include "statelift/Tensor.h"

#include <algorithm>

namespace statelift::testing {

/// Each signature that writes adds one to every element of `a`, and subtracts
/// one from every element of `b`. So `total` gives 0 unless it sees half a
/// call.
inline constexpr auto kLedger = R"(
!n = tensor<i32>
!row = tensor<?xi32>
!h = tensor<!tf_type.resource<!row>>
!t = tensor<!tf_type.resource>

func.func private @sum(%x: !row) -> !n {
  %0 = "tf.Const"() {value = dense<0> : !n} : () -> !n
  %sum = "tf.Sum"(%x, %0) {keep_dims = false} : (!row, !n) -> !n
  return %sum : !n
}
func.func private @bump(%name: !h, %by: !n) {
  %old = "tf.ReadVariableOp"(%name) : (!h) -> !row
  %new = "tf.AddV2"(%old, %by) : (!row, !n) -> !row
  "tf.AssignVariableOp"(%name, %new) : (!h, !row) -> ()
  return
}

func.func @total() -> !n {
  %a = "tf.VarHandleOp"() {shared_name = "a"} : () -> !h
  %b = "tf.VarHandleOp"() {shared_name = "b"} : () -> !h
  %x = "tf.ReadVariableOp"(%a) : (!h) -> !row
  %y = "tf.ReadVariableOp"(%b) : (!h) -> !row
  %both = "tf.AddV2"(%x, %y) : (!row, !row) -> !row
  %sum = call @sum(%both) : (!row) -> !n
  return %sum : !n
}

// It returns the sum of its input, which can have any length.
func.func @move(%x: !row) -> !n {
  %a = "tf.VarHandleOp"() {shared_name = "a"} : () -> !h
  %b = "tf.VarHandleOp"() {shared_name = "b"} : () -> !h
  %up = "tf.Const"() {value = dense<1> : !n} : () -> !n
  %down = "tf.Const"() {value = dense<-1> : !n} : () -> !n
  call @bump(%a, %up) : (!h, !n) -> ()
  call @bump(%b, %down) : (!h, !n) -> ()
  %sum = call @sum(%x) : (!row) -> !n
  return %sum : !n
}

// It also counts its calls in a table, and divides by its input's sum. That
// takes the host, and fails for zero after it has written.
func.func @move_on_host(%x: !row) -> !n {
  %a = "tf.VarHandleOp"() {shared_name = "a"} : () -> !h
  %b = "tf.VarHandleOp"() {shared_name = "b"} : () -> !h
  %0 = "tf.Const"() {value = dense<0> : !n} : () -> !n
  %up = "tf.Const"() {value = dense<1> : !n} : () -> !n
  %down = "tf.Const"() {value = dense<-1> : !n} : () -> !n
  call @bump(%a, %up) : (!h, !n) -> ()
  %table = "tf.MutableHashTableV2"() {shared_name = "t", key_dtype = i32, value_dtype = i32} : () -> !t
  %old = "tf.LookupTableFindV2"(%table, %0, %0) : (!t, !n, !n) -> !n
  %count = "tf.AddV2"(%old, %up) : (!n, !n) -> !n
  "tf.LookupTableInsertV2"(%table, %0, %count) : (!t, !n, !n) -> ()
  %stored = "tf.LookupTableFindV2"(%table, %0, %0) : (!t, !n, !n) -> !n
  %sum = call @sum(%x) : (!row) -> !n
  %share = "tf.FloorDiv"(%stored, %sum) : (!n, !n) -> !n
  call @bump(%b, %down) : (!h, !n) -> ()
  return %share : !n
}

func.func @count() -> !n {
  %0 = "tf.Const"() {value = dense<0> : !n} : () -> !n
  %table = "tf.MutableHashTableV2"() {shared_name = "t", key_dtype = i32, value_dtype = i32} : () -> !t
  %count = "tf.LookupTableFindV2"(%table, %0, %0) : (!t, !n, !n) -> !n
  return %count : !n
}

// It reads `a` without end, unless that is negative.
func.func @watch() -> !n {
  %a = "tf.VarHandleOp"() {shared_name = "a"} : () -> !h
  %0 = "tf.Const"() {value = dense<0> : !n} : () -> !n
  %x = "tf.ReadVariableOp"(%a) : (!h) -> !row
  %sum = call @sum(%x) : (!row) -> !n
  %last = "tf.WhileRegion"(%sum) ({
  ^entry(%i: !n):
    %go = "tf.GreaterEqual"(%i, %0) : (!n, !n) -> tensor<i1>
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^entry(%i: !n):
    %next = "tf.Maximum"(%i, %sum) : (!n, !n) -> !n
    "tf.Yield"(%next) : (!n) -> ()
  }) {is_stateless = true} : (!n) -> !n
  return %last : !n
})";

inline Tensor rowOf(int64_t length, int32_t value) {
  Tensor row(DType::Int32, {length});
  std::ranges::fill(row.as<int32_t>(), value);
  return row;
}

} // namespace statelift::testing
