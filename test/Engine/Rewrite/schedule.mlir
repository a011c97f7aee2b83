// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s
// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare --statelift-engine-to-loops

// A check comes before an update, so that a failed call changes nothing.
// CHECK-LABEL: func @main
// CHECK-NEXT:    statelift.check
// CHECK-NEXT:    stablehlo.negate
func.func @main(%v: tensor<4xf32> {tf.aliasing_output = 0 : i64}, %ok: tensor<i1>) -> tensor<4xf32> {
  %new = stablehlo.negate %v : tensor<4xf32>
  statelift.check %ok, "not ok" : tensor<i1>
  return %new : tensor<4xf32>
}

// -----

// A variable is overwritten after its last read, so that the update needs no copy.
// CHECK-LABEL: func @main
// CHECK-NEXT:    stablehlo.tanh
// CHECK-NEXT:    stablehlo.dynamic_update_slice
!v = tensor<8xf32>
func.func @main(%v: !v {tf.aliasing_output = 0 : i64}, %row: tensor<1xf32>, %at: tensor<i32>)
    -> (!v, !v) {
  %new = stablehlo.dynamic_update_slice %v, %row, %at : (!v, tensor<1xf32>, tensor<i32>) -> !v
  %read = stablehlo.tanh %v : !v
  %sum = stablehlo.add %read, %new : !v
  return %new, %sum : !v, !v
}

// -----

// The check of a sampled size comes before all others.
// CHECK-LABEL: func @main
// CHECK-NEXT:    statelift.check %arg1, "guess"
// CHECK-NEXT:    statelift.check %arg0, "bad"
func.func @main(%ok: tensor<i1>, %fits: tensor<i1>, %size: tensor<i64>) {
  statelift.check %ok, "bad" : tensor<i1>
  statelift.check %fits, "guess" (%size : tensor<i64>) {statelift.guess = array<i64: 0, 1, 0, 4>}
      : tensor<i1>
  return
}
