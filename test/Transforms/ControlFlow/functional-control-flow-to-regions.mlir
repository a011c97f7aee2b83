// RUN: statelift-opt %s --tf-functional-control-flow-to-regions | FileCheck %s
// RUN: statelift-opt %s --tf-functional-control-flow-to-regions=allow-passthrough-args | FileCheck %s --check-prefix=PASSED

!f32 = tensor<f32>

func.func private @test(!f32) -> tensor<i1>
func.func private @step(!f32) -> !f32

// CHECK-LABEL:  func @loop_regions_call_its_functions
// CHECK-NEXT:     "tf.WhileRegion"(%arg0)
// CHECK:            %[[GO:.*]] = func.call @test(%arg1)
// CHECK-NEXT:       "tf.Yield"(%[[GO]])
// CHECK:            func.call @step(%arg1)
// PASSED-LABEL: func @loop_regions_call_its_functions
// PASSED:           %[[GO:.*]] = func.call @test(%arg1)
// PASSED-NEXT:      "tf.Yield"(%[[GO]], %arg1)
func.func @loop_regions_call_its_functions(%x: !f32) -> !f32 {
  %0 = "tf.While"(%x) <{cond = @test, body = @step, is_stateless = true}> : (!f32) -> !f32
  return %0 : !f32
}

// CHECK-LABEL: func @only_device_and_underscored_attributes_stay
// CHECK-NEXT:    "tf.CaseRegion"(%arg0)
// CHECK:         }) {_kept, device = "cpu"} :
func.func @only_device_and_underscored_attributes_stay(%i: tensor<i32>, %x: !f32) -> !f32 {
  %0 = "tf.Case"(%i, %x) <{branches = [@step], is_stateless = true}> {_kept, device = "cpu", dropped} : (tensor<i32>, !f32) -> !f32
  return %0 : !f32
}
