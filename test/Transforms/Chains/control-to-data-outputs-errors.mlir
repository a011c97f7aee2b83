// RUN: statelift-opt %s --split-input-file --tf-executor-convert-control-to-data-outputs=remarks --verify-diagnostics

// expected-error @below {{the body of each function must be one tf_executor.graph}}
func.func @no_graph() {
  // expected-note @below {{this op is outside that graph}}
  "tf.NoOp"() : () -> ()
  return
}

// -----

func.func @island_of_two_ops() {
  tf_executor.graph {
    // expected-error @below {{each island must wrap a single op}}
    %done = tf_executor.island {
      "tf.NoOp"() : () -> ()
      // expected-note @below {{this is its second op}}
      "tf.NoOp"() : () -> ()
    }
    tf_executor.fetch %done : !tf_executor.control
  }
  return
}

// -----

func.func @island_that_yields_another_value(%x: tensor<f32>) {
  tf_executor.graph {
    // expected-error @below {{each island must wrap a single op}}
    %y, %done = tf_executor.island {
      "tf.NoOp"() : () -> ()
      // expected-note @below {{this does not yield exactly the results of one op}}
      tf_executor.yield %x : tensor<f32>
    }
    tf_executor.fetch %done : !tf_executor.control
  }
  return
}

// -----

!i1 = tensor<i1>
func.func @remark_names_the_unknown_op(%p: !i1) {
  tf_executor.graph {
    // expected-note @below {{this loop runs that body}}
    %0, %done = tf_executor.island wraps "tf.While"(%p) <{cond = @test, body = @step, is_stateless = false}> : (!i1) -> !i1
    tf_executor.fetch %done : !tf_executor.control
  }
  return
}
func.func private @test(%p: !i1) -> !i1 {
  %0 = tf_executor.graph {
    tf_executor.fetch %p : !i1
  }
  return %0 : !i1
}
func.func private @step(%p: !i1) -> !i1 {
  %0 = tf_executor.graph {
    // expected-remark @below {{the effects of 'tf.Mystery'}}
    %done = tf_executor.island wraps "tf.Mystery"() : () -> ()
    tf_executor.fetch %p, %done : !i1, !tf_executor.control
  }
  return %0 : !i1
}
