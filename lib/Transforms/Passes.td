// docs/passes.md is generated from these descriptions.

include "mlir/Pass/PassBase.td"

class ModulePass<string flag> : Pass<flag, "::mlir::ModuleOp">;

// The four passes of the bridge.

def ResourceOpLifting : ModulePass<"tf-resource-op-lifting"> {
  let summary = "Moves variable reads before each cluster, and writes after it";
  let description = [{
    No variable access stays inside a `tf_device.cluster`, or inside a
    `tf_device.launch` that is in no cluster. Stores are forwarded to loads,
    the first read moves before the cluster, and the last write after it, as an
    extra result. This reaches through calls, branches and loops at any depth,
    and drops the handles that they no longer use. Named resources made inside
    are left alone. So is a variable with a use that cannot be lifted, while the
    others are lifted.

    ### Differences from tf-opt

    - Handles that name one variable are one variable, and a function that is
      passed one variable twice is specialized for that.
    - A loop condition may write, and a branch or a loop may choose among
      variables. tf-opt refuses both.
    - A variable that every path writes before reading is not read beforehand, so
      it may be uninitialized.
    - A variable is left alone if the cluster asks whether it is initialized,
      except as below. tf-opt always answers true.
    - A function with several callers is cloned, and recursion is an error.

    Two of tf-opt's assumptions are kept. The type of a hoisted read is refined
    from the types that are assigned to the variable, and `tf.VarIsInitializedOp`
    is true of a function argument that the cluster never writes.
  }];
  let options = [Option<"strict", "strict", "bool", "false",
                        "Fail at the op that keeps a resource in a cluster, and add notes to all errors">];
  let dependentDialects = ["tf::TFDialect"];
}

def ControlToDataOutputs : ModulePass<"tf-executor-convert-control-to-data-outputs"> {
  let summary = "Lets the iterations of a loop overlap, ordered only by each resource";
  let description = [{
    The control outputs of a `tf.While` body make each iteration wait for all
    of the previous one. They are replaced by one `tensor<i32>` chain for each
    class of resources that some op accesses together, and the loop and its
    condition carry the chains. A resource allocated afresh in each iteration
    needs no chain, and one that the loop only reads joins no classes. A loop
    whose body has an op of unknown effects is left alone. Each function must be
    one graph of single-op islands, unless a `statelift.execute` runs it.

    ### Differences from tf-opt

    - Every access that had a path to the fetch keeps one, whichever ops were on that path.
    - An op that can fail keeps a path to the fetch, through one more chain.
    - The condition's accesses wait for the chains.
    - Handles that a caller binds to one variable, or that the body swaps, share
      a chain.
    - A function with other users is cloned first.

    As in tf-opt, an op of unknown effects in a condition, the loop's own or an
    inner loop's, does not keep the loop from being chained.
  }];
  let options = [
    Option<"compositeDevices", "composite-tpuexecute-side-effects", "bool", "false",
           "Order accesses to variables on a composite device by the accessing op's device">,
    Option<"remarks", "remarks", "bool", "false",
           "Say which op keeps a loop from being chained">];
  let dependentDialects = ["tf::TFDialect"];
}

def MergeVariablesWithExecute : ModulePass<"tf-tpu-merge-variables-with-execute"> {
  let summary = "Folds variable reads and writes into the op that runs a compiled program";
  let description = [{
    Reads that feed a `tf.TPUExecute`, and assignments of its results, fold into
    a `tf.TPUExecuteAndUpdateVariables`, for variables on its device with no
    interfering access in between. The module in its `tf._TPUCompileMlir` gets
    `tf.aliasing_output` on each updated argument, unless it has several
    programs or users, or does not parse. A `statelift.execute` is treated
    alike, and takes variables that are only written too. An access that
    clustering has marked `statelift.host` stays where it is.

    ### Differences from tf-opt

    - Accesses inside regions and callees interfere, as do ops of unknown effects.
    - An assignment in another block stays where it is.
  }];
  let dependentDialects = ["tf::TFDialect"];
}

def LegalizeControlFlow : ModulePass<"xla-legalize-tf-control-flow"> {
  let summary = "Turns TensorFlow's control flow into StableHLO's";
  let description = [{
    If, Case, While and their region forms become `stablehlo.if`, `case` and
    `while`. Values that a loop captures become loop-carried.

    ### Differences from tf-opt

    - Predicates of any type follow `tf.ToBool`.
    - A value whose shape changes in a loop is cast to one type that covers all.
  }];
  let options = [Option<"tuples", "tuples", "bool", "false",
                        "Write mhlo ops whose regions each take one tuple, captured values included">];
  let dependentDialects = ["tf::TFDialect", "hlo::StableHLODialect", "MhloDialect"];
}

// Their supporting passes, which tf-opt has too.

def FunctionalControlFlowToRegions : ModulePass<"tf-functional-control-flow-to-regions"> {
  let summary = "Turns If, Case and While into their region forms";
  let description = [{
    Each region calls the function that the op named. The op keeps its device
    and the attributes that start with an underscore.
  }];
  let options = [Option<"passthrough", "allow-passthrough-args", "bool", "false",
                        "Have loop conditions yield their arguments after the predicate">];
}

def BreakUpIslands : ModulePass<"tf-executor-break-up-islands"> {
  let summary = "Moves each op into an island of its own";
  let description = [{
    Control edges keep the order that the ops' effects need, and whatever waited
    for an island waits for the last of its ops.
  }];
  let dependentDialects = ["tf::TFDialect"];
}

def ClusterOutlining : ModulePass<"tf-device-cluster-outlining"> {
  let summary = "Moves the body of each cluster into a function";
  let description = [{
    The cluster becomes a `tf_device.cluster_func`, which passes the values that
    the body captured.
  }];
}

// The rest of our pipeline.

def Inline : ModulePass<"statelift-inline"> {
  let summary = "Inlines every call into the public functions";
  let description = [{
    Functional control flow becomes regions on the way. Identities, clusters,
    launches and `parallel_execute` are dissolved, `replicate` becomes a copy for
    each replica, `ControlTrigger` an island, and the private functions are deleted. Recursion is an error.

    The replicas of a TPU cluster, and any that use a collective such as
    `tf.CrossReplicaSum`, run in lockstep. Only the ops that differ among them are
    copied, and each collective becomes plain arithmetic.
  }];
  let dependentDialects = ["tf::TFDialect"];
}

def DecomposeResourceOps : ModulePass<"statelift-decompose-resource-ops"> {
  let summary = "Splits variable ops into read, compute and assign";
  let description = [{
    An op such as `tf.ResourceApplyAdam` becomes reads of its variables,
    `tf.ResourceApplyAdam.values` on what was read, and assignments of that op's
    last results. Its arithmetic is left to the lowering. An assignment with
    `validate_shape` gets a `tf.EnsureShape` of its variable's declared shape.
  }];
}

def PadUnique : ModulePass<"statelift-pad-unique"> {
  let summary = "Gives a sparse optimizer step static shapes";
  let description = [{
    A `tf.Unique` of indices has a result whose length depends on data. Where that
    result only picks rows, which are worked on one by one and then scattered, it
    is padded to the length of its input. The ops that take padded operands are
    marked, and skip the padding. Exports run this pass. The engine does not, since
    the host's hash table is faster than a sort.
  }];
}

def MarkKnownSelections : ModulePass<"statelift-mark-known-selections"> {
  let summary = "Finds the selections that do not depend on data";
  let description = [{
    A `tf.Where` or a `tf.ListDiff` whose operands follow from constants and
    shapes becomes an op that the lowering evaluates. Exports run this pass. The
    engine does not, since its host takes such an op without pinning a size.
  }];
}

def MaskReducedPositions : ModulePass<"statelift-mask-reduced-positions"> {
  let summary = "Gives a static shape to a `tf.Where` that is only reduced";
  let description = [{
    Within a loop, a `tf.Where` whose rows all go into `tf.Max`, `tf.Min` or
    `tf.Sum` gives way to the positions of all elements, with the reduction's
    identity for those that are zero. The loop can then be compiled.
  }];
}

def Prune : ModulePass<"statelift-prune"> {
  let summary = "Deletes what no result or effect depends on";
  let description = [{
    This reaches into the region forms of branches and loops, TensorFlow's and
    StableHLO's. A value that a loop never changes, or that all branches agree
    on, is used directly.
  }];
}

def Cluster : ModulePass<"statelift-cluster"> {
  let summary = "Wraps what is to be compiled in clusters";
  let description = [{
    The body of each public function becomes one cluster. The handles of named
    variables move ahead of it, so that their accesses can be lifted.

    With `host`, some ops stay outside, and `statelift.host` says why: those with
    no rule, those that work on the text of strings, those that the lowering has
    marked `statelift.not_static`, the branches and loops around all these, and
    the ops on a list that any of them touches. The others form the fewest
    clusters that respect data and effect order, inside those branches and loops
    too. An op marked `statelift.needs_values` starts a cluster. What a loop's
    condition needs gets clusters of its own, so that it can run ahead.
  }];
  let options = [Option<"host", "host", "bool", "false",
                        "Leave to the host what cannot be compiled">];
  let dependentDialects = ["device::DeviceDialect"];
}

def ClusterToExecute : ModulePass<"statelift-cluster-to-execute"> {
  let summary = "Turns each outlined cluster into an op that the engine runs";
  let description = [{
    Each `tf_device.cluster_func` becomes a `statelift.execute`.
  }];
  let dependentDialects = ["StateliftDialect"];
}

def SnapshotReads : ModulePass<"statelift-snapshot-reads"> {
  let summary = "Passes a small variable by value to the stages of a host loop that only read it";
  let description = [{
    An execute op that reads one variable and updates another would put both on
    one chain. So a small variable that the loop writes elsewhere is read by the
    host, and passed as a value.
  }];
  let dependentDialects = ["tf::TFDialect"];
}

def OutlineControlFlow : ModulePass<"statelift-outline-control-flow"> {
  let summary = "Turns the host's branches and loops into ops that name functions";
  let description = [{
    Each region becomes a function, which takes the values that the regions
    captured. The functions that a `statelift.execute` runs are left alone.
  }];
  let dependentDialects = ["tf::TFDialect"];
}

def WrapInGraphs : ModulePass<"statelift-wrap-in-graphs"> {
  let summary = "Makes the body of each host function a graph of one island";
  let description = [{
    The graph waits for the island, and so for all of its effects. A body that is
    already one graph is left as it is written.
  }];
  let dependentDialects = ["executor::ExecutorDialect"];
}

def LowerToStableHLO : ModulePass<"statelift-lower-to-stablehlo"> {
  let summary = "Lowers the tf ops of pure functions, finding shapes and constants on the way";
  let description = [{
    Each function's arguments must have static shapes, and its control flow must
    be StableHLO's. A function that holds a `statelift.execute` is left alone.
  }];
  let dependentDialects = ["hlo::StableHLODialect", "StateliftDialect", "tf::TFTypeDialect"];
}

// Views of the analyses, for tests.

def TestResourceAliases : ModulePass<"tf-test-resource-alias-analysis"> {
  let summary = "Remarks on each handle with the handles that it may alias";
  let description = [{
    Handles are numbered within each function, inner ones first.
  }];
}

def TestEffectOrder : ModulePass<"tf-test-side-effect-analysis"> {
  let summary = "Remarks on each op with the ops that it must follow and precede";
  let description = [{
    Ops are numbered within each function, inner ones first. A function's return
    also lists the sinks: the ops with effects that nothing has to follow.
  }];
}
