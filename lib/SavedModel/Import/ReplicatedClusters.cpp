// A TPU cluster is a set of nodes that share an attribute. With one replica,
// they are ordinary nodes. With more, they become the body of a
// tf_device.replicate.

#include "SavedModel/Import/ReplicatedClusters.h"

#include "Dialect/Device/Ops.h"
#include "Dialect/TF/Replication.h"
#include "SavedModel/Graph/NodeImporter.h"
#include "SavedModel/Graph/Protos.h"
#include "SavedModel/Import/GraphImporter.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

constexpr int64_t kMaxReplicas = 4096;

StringRef clusterNameOf(const proto::Node &node) {
  StringRef name = attributeOf(node, tf::kClusterName).s();
  return name.empty() ? attributeOf(node, "_replication_info").s() : name;
}

int64_t replicasOf(const proto::Node &node) {
  return attributeOf(node, "num_replicas").i();
}

bool isOutput(const proto::Node *node) {
  return node->op() == "TPUReplicatedOutput";
}

} // namespace

NodeGroups findReplicatedClusters(const NodeList &nodes,
                                  const llvm::StringSet<> &fed) {
  StringMap<const proto::Node *> clusters;
  for (const proto::Node *node : nodes)
    if (node->op() == "TPUReplicateMetadata" && replicasOf(*node) > 1 &&
        !clusterNameOf(*node).empty()) {
      require(replicasOf(*node) <= kMaxReplicas, ErrorKind::Unsupported,
              "node '", node->name(), "' asks for more than the limit of ",
              kMaxReplicas, " replicas; save the model for fewer");
      clusters[clusterNameOf(*node)] = node;
    }
  NodeGroups groups;
  if (clusters.empty())
    return groups;
  StringMap<const proto::Node *> clusterOfMember;
  for (const proto::Node *node : nodes) {
    const proto::Node *cluster = clusters.lookup(clusterNameOf(*node));
    for (const std::string &input : node->input()) {
      Edge edge(input);
      const proto::Node *source = clusterOfMember.lookup(edge.node);
      if (!source || edge.isControl || fed.contains(edge.key()))
        continue;
      require(isOutput(node) || source == cluster, ErrorKind::DamagedFile,
              "node '", node->name(), "' uses '", input,
              "' from outside its TPU cluster; return that tensor from the "
              "replicated function");
      cluster = source;
    }
    if (cluster)
      groups[node] = cluster;
    if (cluster && !isOutput(node))
      clusterOfMember[node->name()] = cluster;
  }
  return groups;
}

void GraphImporter::importCluster(GuardedBlock &block,
                                  const NodeGroup &cluster) {
  Location loc = locationOf(*cluster.leader);
  int64_t replicas = replicasOf(*cluster.leader);
  NodeList members;
  NodeList outputs;
  llvm::StringSet<> names;
  for (const proto::Node *node : cluster.nodes) {
    (isOutput(node) ? outputs : members).push_back(node);
    if (!isOutput(node))
      names.insert(node->name());
  }
  SmallVector<Edge> entering;
  Guard guard;
  for (const proto::Node *node : cluster.nodes)
    for (const std::string &input : node->input())
      if (Edge edge(input);
          fed.contains(edge.key()) || !names.contains(edge.node)) {
        entering.push_back(edge);
        guard.merge(guardOf(edge));
      }

  OpBuilder &at = block.under(guard, loc);
  Region region;
  OpBuilder inside(at.getContext());
  Block *body = inside.createBlock(&region);
  GraphImporter importer(inside, function);
  SmallVector<Value> replicated;
  for (const Edge &edge : entering) {
    importer.fed.insert(edge.key());
    if (edge.isControl || importer.values.contains(edge.key()))
      continue;
    Value value = lookup(edge).value;
    Operation *source = value.getDefiningOp();
    if (!source || tf::opName(source) != "TPUReplicatedInput") {
      importer.feed(edge, references.read(at, loc, block.use(at, value)));
      continue;
    }
    require(source->getNumOperands() == replicas, ErrorKind::DamagedFile,
            "node '", edge.node, "' has ", source->getNumOperands(),
            " inputs for ", replicas, " replicas");
    for (Value operand : source->getOperands())
      replicated.push_back(block.use(at, operand));
    importer.feed(edge, body->addArgument(value.getType(), loc));
  }

  GuardedBlock guarded(inside);
  importer.importSteps(guarded, findWhileFrames(members, importer.fed).body);
  SmallVector<Value> returned;
  SmallVector<Type> types;
  for (const proto::Node *output : outputs) {
    require(replicasOf(*output) == replicas && output->input_size() > 0,
            ErrorKind::DamagedFile, "node '", output->name(),
            "' does not give an output for each of ", replicas, " replicas");
    returned.push_back(importer.fetch(guarded, Edge(output->input(0)), loc));
    types.append(replicas, returned.back().getType());
  }
  device::ReturnOp::create(guarded.under({}, loc), loc, returned);
  auto op =
      device::ReplicateOp::create(at, loc, types, replicated, ValueRange(),
                                  static_cast<uint32_t>(replicas));
  op.getBody().takeBody(region);
  op->setAttr(tf::kClusterName,
              at.getStringAttr(clusterNameOf(*cluster.leader)));

  for (const proto::Node *member : members)
    guardOfNode[member->name()] = guard;
  for (auto [index, output] : llvm::enumerate(outputs))
    define(*output, op.getResults().slice(index * replicas, replicas), guard);
}

} // namespace statelift
