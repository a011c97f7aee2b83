// RUN: statelift-opt %s --split-input-file --statelift-inline --verify-diagnostics

func.func @recursion() {
  // expected-note @below {{the recursion is reached from here}}
  "tf.PartitionedCall"() <{f = @forever}> : () -> ()
  return
}
func.func private @forever() {
  // expected-error @below {{this call is recursive}}
  "tf.PartitionedCall"() <{f = @forever}> : () -> ()
  return
}

// -----

func.func @callee_without_a_body() {
  // expected-error @below {{the function 'declared' needs a body of one block}}
  "tf.PartitionedCall"() <{f = @declared}> : () -> ()
  return
}
// expected-note @below {{the function is declared here}}
func.func private @declared()

// -----

// expected-note @below {{the function is declared here}}
func.func @runs_itself() {
  // expected-error @below {{this op runs the function that it is in}}
  statelift.execute @runs_itself() : () -> ()
  return
}
