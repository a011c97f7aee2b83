// RUN: statelift-opt %s --tf-device-cluster-outlining | FileCheck %s

// CHECK-LABEL: func @value_captured_twice_is_passed_once
// CHECK-NEXT:    "tf_device.cluster_func"(%arg1) <{func = @{{.*}}}> {tag = "kept"}
func.func @value_captured_twice_is_passed_once(%unused: tensor<f32>, %x: tensor<f32>) -> tensor<f32> {
  %0 = "tf_device.cluster"() ({
    %y = "tf.Mul"(%x, %x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    tf_device.return %y : tensor<f32>
  }) {tag = "kept"} : () -> tensor<f32>
  return %0 : tensor<f32>
}
