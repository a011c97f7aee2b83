// RUN: statelift-opt %s --statelift-prune | FileCheck %s

// CHECK-LABEL: func @main
// CHECK-NEXT:    return %arg1
func.func @main(%p: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  %0:2 = "tf.IfRegion"(%p) <{is_stateless = true}> ({
    %unused = "tf.Exp"(%x) : (tensor<f32>) -> tensor<f32>
    "tf.Yield"(%x, %unused) : (tensor<f32>, tensor<f32>) -> ()
  }, {
    "tf.Yield"(%x, %x) : (tensor<f32>, tensor<f32>) -> ()
  }) : (tensor<i1>) -> (tensor<f32>, tensor<f32>)
  return %0#0 : tensor<f32>
}
