// RUN: statelift-opt %s --split-input-file --verify-diagnostics

func.func @op_outside_an_island() {
  tf_executor.graph {
    // expected-error @below {{must be in an island to be in a graph}}
    "tf.NoOp"() : () -> ()
    tf_executor.fetch
  }
  return
}

// -----

func.func @control_before_a_result(%x: tensor<f32>) {
  // expected-error @below {{must fetch its results, then only control edges}}
  %0 = tf_executor.graph {
    %c = tf_executor.ControlTrigger {}
    tf_executor.fetch %c, %x : !tf_executor.control, tensor<f32>
  }
  return
}

// -----

func.func @island_yields_too_little() {
  tf_executor.graph {
    // expected-error @below {{has results that differ from what it yields}}
    %0:2 = "tf_executor.island"() ({
      tf_executor.yield
    }) : () -> (tensor<f32>, !tf_executor.control)
    tf_executor.fetch
  }
  return
}
