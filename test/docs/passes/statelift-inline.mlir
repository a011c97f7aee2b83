// RUN: statelift-opt %s --statelift-inline | FileCheck %s

// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[Y:.*]] = "tf.Tanh"(%arg0)
// CHECK-NEXT:    return %[[Y]]
// CHECK-NOT:   @layer
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.PartitionedCall"(%x) <{f = @layer}> : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @layer(%x: tensor<f32>) -> tensor<f32> {
  %y = "tf.Tanh"(%x) : (tensor<f32>) -> tensor<f32>
  %same = "tf.Identity"(%y) : (tensor<f32>) -> tensor<f32>
  return %same : tensor<f32>
}
