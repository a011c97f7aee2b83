// RUN: statelift-opt %s --tf-device-cluster-outlining | FileCheck %s

// CHECK:      "tf_device.cluster_func"(%arg0) <{func = @[[BODY:.*]]}>
// CHECK:      func private @[[BODY]](
// CHECK-NEXT:   "tf.Tanh"(%arg0)
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf_device.cluster"() ({
    %y = "tf.Tanh"(%x) : (tensor<f32>) -> tensor<f32>
    tf_device.return %y : tensor<f32>
  }) : () -> tensor<f32>
  return %0 : tensor<f32>
}
