// RUN: statelift-opt %s --statelift-keep-nan | FileCheck %s

// CHECK: %[[MAX:.*]] = "stablehlo.reduce"(%arg0,
// CHECK: %[[NAN:.*]] = stablehlo.compare NE, %arg0, %arg0
// CHECK: %[[ANY:.*]] = "stablehlo.reduce"(%[[NAN]],
// CHECK: %[[KEPT:.*]] = stablehlo.select %[[ANY]], %{{.*}}, %[[MAX]]
// CHECK: return %[[KEPT]]
func.func @main(%x: tensor<8192xf32>, %least: tensor<f32>) -> tensor<f32> {
  %largest = "stablehlo.reduce"(%x, %least) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %larger = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %larger : tensor<f32>
  }) : (tensor<8192xf32>, tensor<f32>) -> tensor<f32>
  return %largest : tensor<f32>
}
