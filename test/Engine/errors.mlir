// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare --verify-diagnostics
// RUN: statelift-opt %s --split-input-file --statelift-engine-to-loops --verify-diagnostics

// expected-error @below {{the engine needs a function @main}}
module {}

// -----

// expected-error @below {{the engine needs static shapes}}
module {
  func.func @main(%x: tensor<?xf32>) {
    return
  }
}

// -----

// expected-error @below {{the engine cannot run tf.NoOp}}
module {
  func.func @main() {
    "tf.NoOp"() : () -> ()
    return
  }
}
