// RUN: statelift-opt %s --statelift-report-checks --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @no_checks_no_error
// CHECK-SAME:    -> tensor<f32> {
// CHECK-NEXT:    return %arg0
func.func @no_checks_no_error(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}

// -----

// CHECK-LABEL: func @write_before_check_is_skipped_after_it
// CHECK:         %[[PRESENT:.*]] = "stablehlo.dynamic_slice"(%arg0, %arg2)
// CHECK:         %[[UPDATE:.*]] = stablehlo.select %{{.*}}, %arg1, %[[PRESENT]]
// CHECK:         %[[NEW:.*]] = stablehlo.dynamic_update_slice %arg0, %[[UPDATE]], %arg2
// CHECK-NEXT:    return %[[NEW]],
func.func @write_before_check_is_skipped_after_it(
    %v: tensor<100xf32> {tf.aliasing_output = 0 : i32}, %row: tensor<2xf32>, %at: tensor<i32>,
    %holds: tensor<i1>) -> tensor<100xf32> {
  %new = stablehlo.dynamic_update_slice %v, %row, %at
      : (tensor<100xf32>, tensor<2xf32>, tensor<i32>) -> tensor<100xf32>
  statelift.check %holds, "late" : tensor<i1>
  return %new : tensor<100xf32>
}

// -----

// CHECK-LABEL: func @equal_messages_share_a_code
// CHECK-SAME:    statelift.errors = ["past 7"]
func.func @equal_messages_share_a_code(%a: tensor<i1>, %b: tensor<i1>) {
  %limit = stablehlo.constant dense<7> : tensor<i32>
  statelift.check %a, "past {}"(%limit : tensor<i32>) : tensor<i1>
  statelift.check %b, "past 7" : tensor<i1>
  return
}

// -----

// expected-error @below {{an export needs one block, and static shapes}}
func.func @open_shape(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-note @below {{this op takes a value whose shape is not static}}
  return %x : tensor<?xf32>
}
