// RUN: statelift-opt %s --tf-functional-control-flow-to-regions | FileCheck %s

// CHECK:      "tf.IfRegion"(%arg0)
// CHECK-NEXT:   call @train(%arg1)
// CHECK:        call @infer(%arg1)
func.func @main(%training: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.If"(%training, %x) <{then_branch = @train, else_branch = @infer, is_stateless = true}> : (tensor<i1>, tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @train(tensor<f32>) -> tensor<f32>
func.func private @infer(tensor<f32>) -> tensor<f32>
