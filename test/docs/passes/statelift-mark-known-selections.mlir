// RUN: statelift-opt %s --statelift-mark-known-selections | FileCheck %s

!matrix = tensor<3x3xf32>
!places = tensor<?x2xi64>

// CHECK:      "tf.OnesLike"
// CHECK-NEXT: "tf.Where.known"
// CHECK-NEXT: "tf.Where"
func.func @positions(%x: !matrix) -> (!places, !places) {
  %ones = "tf.OnesLike"(%x) : (!matrix) -> !matrix
  %all = "tf.Where"(%ones) : (!matrix) -> !places
  %nonzero = "tf.Where"(%x) : (!matrix) -> !places
  return %all, %nonzero : !places, !places
}
