// RUN: statelift-opt %s --statelift-make-portable | FileCheck %s

// CHECK: %[[SAFE:.*]] = stablehlo.select %{{.*}}, %{{.*}}, %arg1
// CHECK: stablehlo.divide %arg0, %[[SAFE]]
func.func @main(%a: tensor<ui32>, %b: tensor<ui32>) -> tensor<ui32> {
  %quotient = stablehlo.divide %a, %b : tensor<ui32>
  return %quotient : tensor<ui32>
}
