// RUN: statelift-opt %s --split-input-file --verify-diagnostics

func.func @cluster_returns_too_little() {
  // expected-error @below {{has results that differ from what it returns}}
  %0 = "tf_device.cluster"() ({
    tf_device.return
  }) : () -> tensor<f32>
  return
}

// -----

func.func @too_few_replicas(%x: tensor<f32>) {
  // expected-error @below {{needs `n` values for each replicated argument}}
  tf_device.replicate([%x] as %each: tensor<f32>) {n = 2 : i32} {
    tf_device.return
  }
  return
}

// -----

func.func @no_replica_count() {
  // expected-error @below {{needs a replica count `n`}}
  tf_device.replicate {} {
    tf_device.return
  }
  return
}
