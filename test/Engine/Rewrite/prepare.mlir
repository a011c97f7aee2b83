// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s
// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare --statelift-engine-to-loops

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
