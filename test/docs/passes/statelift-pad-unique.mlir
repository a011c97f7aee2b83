// RUN: statelift-opt %s --statelift-pad-unique | FileCheck %s

!ids = tensor<?xi32>
!rows = tensor<?x4xf32>
!table = tensor<9x4xf32>

// CHECK:      "tf.Unique.padded"
// CHECK:      "tf.Square"{{.*}} {statelift.padded = array<i64: 0>}
// CHECK-NEXT: "tf.ResourceScatterAdd.values"{{.*}} {statelift.padded = array<i64: 1, 2>}
func.func @accumulate(%table: !table, %ids: !ids, %gradient: !rows) -> !table {
  %distinct, %places = "tf.Unique"(%ids) : (!ids) -> (!ids, !ids)
  %count = "tf.Size"(%distinct) : (!ids) -> tensor<i32>
  %sums = "tf.UnsortedSegmentSum"(%gradient, %places, %count) : (!rows, !ids, tensor<i32>) -> !rows
  %squares = "tf.Square"(%sums) : (!rows) -> !rows
  %new = "tf.ResourceScatterAdd.values"(%table, %distinct, %squares) : (!table, !ids, !rows) -> !table
  return %new : !table
}
