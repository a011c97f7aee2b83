// RUN: statelift-opt %s | statelift-opt | FileCheck %s
// RUN: statelift-opt %s --mlir-print-op-generic --mlir-print-debuginfo | statelift-opt | FileCheck %s

!f32 = tensor<f32>

// CHECK-LABEL: func private @types
// CHECK-SAME:    (tensor<*x!tf_type.resource>, tensor<!tf_type.resource<tensor<?x2xi8>>>, tensor<!tf_type.variant<tensor<f32>>>, tensor<2x!tf_type.string>)
func.func private @types(tensor<*x!tf_type.resource>, tensor<!tf_type.resource<tensor<?x2xi8>>>, tensor<!tf_type.variant<!f32>>, tensor<2x!tf_type.string>)

// CHECK-LABEL: func @inherent_attributes_print_as_properties
// CHECK-NEXT:    "tf.VarHandleOp"() <{shared_name = "w"}> {device = "cpu"}
func.func @inherent_attributes_print_as_properties() {
  %v = "tf.VarHandleOp"() {device = "cpu", shared_name = "w"} : () -> tensor<!tf_type.resource>
  return
}

// CHECK-LABEL: func @graph_nodes
// CHECK:         %[[READY:.*]] = tf_executor.island wraps "tf.NoOp"()
// CHECK-NEXT:    tf_executor.Enter %arg0, %[[READY]] frame "loop" parallel_iterations 4 constant : tensor<f32>
// CHECK-NEXT:    tf_executor.Switch %{{.*}}, %arg1 : tensor<f32>
// CHECK-NEXT:    tf_executor.Merge %{{.*}}, %{{.*}} : tensor<f32>
// CHECK-NEXT:    tf_executor.Exit %{{.*}} : tensor<f32>
func.func @graph_nodes(%x: !f32, %p: tensor<i1>) -> !f32 {
  %0 = tf_executor.graph {
    %ready = tf_executor.island wraps "tf.NoOp"() : () -> ()
    %in, %c0 = tf_executor.Enter %x, %ready frame "loop" parallel_iterations 4 constant : !f32
    %no, %yes, %c1 = tf_executor.Switch %in, %p : !f32
    %either, %which, %c2 = tf_executor.Merge %no, %yes : !f32
    %out, %c3 = tf_executor.Exit %either : !f32
    tf_executor.fetch %out : !f32
  }
  return %0 : !f32
}

// CHECK-LABEL: func @replicated_arguments_precede_packed_ones
// CHECK-NEXT:    :2 = tf_device.replicate([%arg0, %arg1] as %[[EACH:.*]]: tensor<f32>, %arg1 as %{{.*}}: tensor<f32>) {n = 2 : i32}
// CHECK-NEXT:      tf_device.return %[[EACH]]
func.func @replicated_arguments_precede_packed_ones(%a: !f32, %b: !f32) {
  %0:2 = tf_device.replicate(%b as %all: !f32, [%a, %b] as %each: !f32) {n = 2 : i32} {
    tf_device.return %each : !f32
  }
  return
}

// CHECK-LABEL: func @check_with_witnesses
// CHECK-NEXT:    statelift.check %arg0, "{} is too large"(%arg1 : tensor<f32>) : tensor<i1>
func.func @check_with_witnesses(%ok: tensor<i1>, %x: !f32) {
  statelift.check %ok, "{} is too large"(%x : !f32) : tensor<i1>
  return
}

// CHECK-LABEL: func @stablehlo_movement
// CHECK-NEXT:    stablehlo.iota dim = 0 : tensor<3xi32>
// CHECK-NEXT:    stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<3xi32>) -> tensor<2x3xi32>
// CHECK-NEXT:    stablehlo.transpose %1, dims = [1, 0] : (tensor<2x3xi32>) -> tensor<3x2xi32>
func.func @stablehlo_movement() {
  %0 = stablehlo.iota dim = 0 : tensor<3xi32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<3xi32>) -> tensor<2x3xi32>
  %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<2x3xi32>) -> tensor<3x2xi32>
  return
}
