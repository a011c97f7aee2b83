// RUN: statelift-opt %s --statelift-engine-prepare | FileCheck %s

// CHECK:      %[[STEP:.*]] = stablehlo.exponential %arg1
// CHECK-NEXT: stablehlo.while
// CHECK:      } do {
// CHECK-NEXT:   stablehlo.add %{{.*}}, %[[STEP]]
func.func @main(%start: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.while(%x = %start) : tensor<f32>
  cond {
    %go = stablehlo.compare LT, %x, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %step = stablehlo.exponential %limit : tensor<f32>
    %next = stablehlo.add %x, %step : tensor<f32>
    stablehlo.return %next : tensor<f32>
  }
  return %0 : tensor<f32>
}
