// RUN: statelift-opt %s --xla-legalize-tf-control-flow | statelift-opt | FileCheck %s
// RUN: statelift-opt %s --xla-legalize-tf-control-flow=tuples | statelift-opt | FileCheck %s --check-prefix=TUPLES

!f32 = tensor<f32>
!i1 = tensor<i1>
!list = tensor<?xi32>

// CHECK-LABEL: func @numeric_predicate_is_tested_for_zero
// CHECK-NEXT:    %[[ZERO:.*]] = stablehlo.constant dense<0.0
// CHECK-NEXT:    %[[P:.*]] = stablehlo.compare NE, %arg0, %[[ZERO]]
// CHECK-NEXT:    "stablehlo.if"(%[[P]])
// TUPLES-LABEL:  func @numeric_predicate_is_tested_for_zero
// TUPLES:        %[[P:.*]] = stablehlo.compare NE, %arg0,
// TUPLES-NEXT:   %[[THEN:.*]] = "mhlo.tuple"(%arg1)
// TUPLES-NEXT:   %[[ELSE:.*]] = "mhlo.tuple"(%arg2)
// TUPLES-NEXT:   "mhlo.if"(%[[P]], %[[THEN]], %[[ELSE]])
func.func @numeric_predicate_is_tested_for_zero(%p: !f32, %a: !f32, %b: !f32) -> !f32 {
  %0 = "tf.IfRegion"(%p) <{is_stateless = true}> ({
    "tf.Yield"(%a) : (!f32) -> ()
  }, {
    "tf.Yield"(%b) : (!f32) -> ()
  }) : (!f32) -> !f32
  return %0 : !f32
}

// CHECK-LABEL: func @case_calls_its_branches_in_order
// CHECK-NEXT:    "stablehlo.case"(%arg0)
// CHECK-NEXT:      call @first(%arg1)
// CHECK:           call @second(%arg1)
// TUPLES-LABEL:  func @case_calls_its_branches_in_order
// TUPLES-NEXT:   %[[IN:.*]] = "mhlo.tuple"(%arg1)
// TUPLES-NEXT:   "mhlo.case"(%arg0, %[[IN]], %[[IN]])
// TUPLES:          call @first
// TUPLES:          call @second
func.func @case_calls_its_branches_in_order(%i: tensor<i32>, %x: !f32) -> !f32 {
  %0 = "tf.Case"(%i, %x) <{branches = [@first, @second], is_stateless = true}> : (tensor<i32>, !f32) -> !f32
  return %0 : !f32
}
func.func private @first(!f32) -> !f32
func.func private @second(!f32) -> !f32

// CHECK-LABEL: func @captured_value_is_carried
// CHECK-NEXT:    stablehlo.while(%[[Y:.*]] = %arg0, %[[LIMIT:.*]] = %arg1)
// CHECK:           "tf.Less"(%[[Y]], %[[LIMIT]])
// CHECK:           %[[NEXT:.*]] = "tf.Exp"(%[[Y]])
// CHECK-NEXT:      stablehlo.return %[[NEXT]], %[[LIMIT]]
// TUPLES-LABEL:  func @captured_value_is_carried
// TUPLES-NEXT:   %[[IN:.*]] = "mhlo.tuple"(%arg0, %arg1)
// TUPLES-NEXT:   "mhlo.while"(%[[IN]])
func.func @captured_value_is_carried(%x: !f32, %limit: !f32) -> !f32 {
  %0 = "tf.WhileRegion"(%x) <{is_stateless = true}> ({
  ^bb0(%y: !f32):
    %go = "tf.Less"(%y, %limit) : (!f32, !f32) -> !i1
    "tf.Yield"(%go) : (!i1) -> ()
  }, {
  ^bb0(%y: !f32):
    %next = "tf.Exp"(%y) : (!f32) -> !f32
    "tf.Yield"(%next) : (!f32) -> ()
  }) : (!f32) -> !f32
  return %0 : !f32
}

// CHECK-LABEL: func @shrinking_value_has_one_type
// CHECK-NEXT:    %[[ITEMS:.*]] = "tf.Cast"(%arg0) {{.*}} -> tensor<?xi32>
// CHECK-NEXT:    stablehlo.while(%{{.*}} = %[[ITEMS]]) : tensor<?xi32>
// TUPLES-LABEL:  func @shrinking_value_has_one_type
// TUPLES:        "mhlo.while"
// TUPLES:        }) : (tuple<tensor<?xi32>>) -> tuple<tensor<?xi32>>
func.func @shrinking_value_has_one_type(%items: tensor<8xi32>) -> !list {
  %0 = "tf.While"(%items) <{cond = @has_more, body = @drop_one, is_stateless = true, shape_invariant}> : (tensor<8xi32>) -> !list
  return %0 : !list
}
func.func private @has_more(!list) -> !i1
func.func private @drop_one(!list) -> !list

// The types say all that output_shapes did, and XLA would not know the attribute.
// CHECK-LABEL: func @output_shapes_are_dropped
// CHECK-NEXT:    %[[LAST:.*]] = stablehlo.while(%{{.*}} = %arg0) : tensor<?xi32>{{$}}
// CHECK:         return %[[LAST]] : tensor<?xi32>
// TUPLES-LABEL:  func @output_shapes_are_dropped
// TUPLES:        "mhlo.while"(%{{.*}}) ({
// TUPLES:        }) : (tuple<tensor<?xi32>>) -> tuple<tensor<?xi32>>
func.func @output_shapes_are_dropped(%items: !list) -> !list {
  %0 = "tf.While"(%items) <{cond = @has_more, body = @drop_one, is_stateless = true}> {output_shapes = [#tf_type.shape<?>]} : (!list) -> !list
  return %0 : !list
}

// CHECK-LABEL: func @loop_with_output_shapes_carries_a_capture
// CHECK-NEXT:    %[[LAST:.*]]:2 = stablehlo.while(%{{.*}} = %arg0, %{{.*}} = %arg1) : tensor<f32>, tensor<i1>{{$}}
// CHECK:         return %[[LAST]]#0 : tensor<f32>
// TUPLES-LABEL:  func @loop_with_output_shapes_carries_a_capture
// TUPLES:        }) : (tuple<tensor<f32>, tensor<i1>>) -> tuple<tensor<f32>, tensor<i1>>
func.func @loop_with_output_shapes_carries_a_capture(%x: !f32, %go: !i1) -> !f32 {
  %0 = "tf.WhileRegion"(%x) <{is_stateless = true}> ({
  ^bb0(%y: !f32):
    "tf.Yield"(%go) : (!i1) -> ()
  }, {
  ^bb0(%y: !f32):
    "tf.Yield"(%y) : (!f32) -> ()
  }) {output_shapes = [#tf_type.shape<>]} : (!f32) -> !f32
  return %0 : !f32
}
