// RUN: statelift-opt %s --statelift-report-checks | FileCheck %s

// CHECK:     func @main({{.*}}) -> (tensor<f32>, tensor<i32>)
// CHECK-SAME: statelift.errors = ["the step ? is too long"]
// CHECK-NOT: statelift.check
// CHECK:     %[[KEPT:.*]] = stablehlo.select %{{.*}}, %{{.*}}, %arg0
// CHECK:     return %[[KEPT]],
func.func @main(%total: tensor<f32> {tf.aliasing_output = 0 : i32}, %step: tensor<f32>,
                %fits: tensor<i1>) -> tensor<f32> {
  %new = stablehlo.add %total, %step : tensor<f32>
  statelift.check %fits, "the step {} is too long"(%step : tensor<f32>) : tensor<i1>
  return %new : tensor<f32>
}
