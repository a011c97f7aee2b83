// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s

// Equal ops are merged.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[Y:.*]] = stablehlo.tanh %arg0
// CHECK-NEXT:    stablehlo.add %[[Y]], %[[Y]]
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = stablehlo.tanh %x : tensor<4xf32>
  %b = stablehlo.tanh %x : tensor<4xf32>
  %sum = stablehlo.add %a, %b : tensor<4xf32>
  return %sum : tensor<4xf32>
}

// -----

// A check comes before an update, so that a failed call changes nothing.
// CHECK-LABEL: func @main
// CHECK-NEXT:    statelift.check
// CHECK-NEXT:    stablehlo.negate
func.func @main(%v: tensor<4xf32> {tf.aliasing_output = 0 : i64}, %ok: tensor<i1>) -> tensor<4xf32> {
  %new = stablehlo.negate %v : tensor<4xf32>
  statelift.check %ok, "not ok" : tensor<i1>
  return %new : tensor<4xf32>
}
