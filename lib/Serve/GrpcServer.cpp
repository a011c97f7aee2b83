// This uses gRPC's asynchronous and generic service, since there one thread
// sees the calls of a connection in the order in which the client began them.
// It queues each behind its session's earlier calls, and only then gives it a
// thread. The synchronous service would let a small call overtake a large one.

#include "Serve/GrpcServer.h"

#include "Base/Cancellation.h"
#include "Serve/GrpcApi.h"
#include "Serve/Protocol/Compression.h"
#include "Serve/Threads.h"

#include <fcntl.h>
#include <future>
#include <grpc/grpc.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <sys/stat.h>

namespace statelift::serve {
namespace {

constexpr int kMaxIdleMilliseconds = 620'000;
constexpr int kMaxCallsPerConnection = 1024;
constexpr std::chrono::seconds kTimeToConfirm{1};

/// An operation's tag is a handler on the heap, which the completion queue's
/// thread runs once, with whether the operation succeeded.
using Handler = std::function<void(bool)>;
Handler *then(Handler handler) { return new Handler(std::move(handler)); }

/// gRPC does not say whether a message is compressed. But gzip's first byte is
/// no valid tag, and zlib's is that of a field which no request has.
bool isCompressed(std::string_view message) {
  return message.starts_with('\x1f') || message.starts_with('\x78');
}

/// One call. The handlers of its operations and its thread share it.
class Rpc : public std::enable_shared_from_this<Rpc> {
public:
  explicit Rpc(Service &service) : service(service) {}

  /// Asks to be told when the call ends. Returns the tag, which gRPC gives back
  /// only if the call begins.
  Handler *watch() {
    Handler *tag =
        then([self = shared_from_this()](bool) { self->hasEnded = true; });
    context.AsyncNotifyWhenDone(tag);
    return tag;
  }

  void begin(Threads &threads) try {
    start = Clock::now();
    method = grpcMethodOf(context.method());
    turn.emplace(service, session());
    refuseUnless(
        threads.tryToStart([self = shared_from_this()] { self->run(); }),
        Status::Unavailable, "the server has too many calls; try again later");
  } catch (const std::exception &exception) {
    finishWith(exception);
  }

  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};

private:
  std::optional<std::string_view> session() const {
    auto [first, end] = context.client_metadata().equal_range(kSessionHeader);
    if (first == end)
      return std::nullopt;
    require(std::next(first) == end, "the request names more than one session");
    return std::string_view(first->second.data(), first->second.size());
  }

  /// Starts an operation, and cancels the call if that does not end in time.
  template <typename Operation>
  bool await(Operation operation) {
    auto done = std::make_shared<std::promise<bool>>();
    std::future<bool> succeeded = done->get_future();
    operation(then([done](bool ok) { done->set_value(ok); }));
    if (succeeded.wait_until(service.deadlineFrom(Clock::now())) ==
        std::future_status::timeout)
      context.TryCancel();
    return succeeded.get();
  }

  std::string read() {
    grpc::ByteBuffer buffer;
    std::vector<grpc::Slice> slices;
    // For a message that is too large, gRPC has already answered.
    require(await([&](Handler *tag) { stream.Read(&buffer, tag); }) &&
                buffer.Dump(&slices).ok(),
            "the call has no message that can be read");
    std::string bytes;
    bytes.reserve(buffer.Length());
    for (const grpc::Slice &slice : slices)
      bytes.append(reinterpret_cast<const char *>(slice.begin()), slice.size());
    return bytes;
  }

  std::string answer() {
    std::string request = read();
    Service::BodyCharge charge(service, service.options.maxBodyBytes());
    charge.raiseTo(request.size());
    if (isCompressed(request))
      request =
          decompress(request, [&](uint64_t bytes) { charge.raiseTo(bytes); });
    Deadline deadline(service.deadlineFrom(Clock::now()), [this] {
      return hasEnded || std::chrono::system_clock::now() > context.deadline();
    });
    if (Deadline::hasPassed())
      throw Cancelled();
    return answerGrpc(service, method, *turn, request);
  }

  void run() {
    grpc::ByteBuffer response;
    try {
      grpc::Slice bytes(answer());
      response = grpc::ByteBuffer(&bytes, 1);
    } catch (const std::exception &exception) {
      return finishWith(exception);
    }
    conclude(Status::Ok);
    await([&](Handler *tag) {
      stream.WriteAndFinish(response, {}, grpc::Status::OK, tag);
    });
  }

  void finishWith(const std::exception &exception) {
    Failure failure = toFailure(exception);
    conclude(failure.status);
    stream.Finish({static_cast<grpc::StatusCode>(codesOf(failure.status).grpc),
                   failure.what()},
                  then([self = shared_from_this()](bool) {}));
  }

  void conclude(Status status) {
    turn.reset();
    service.metrics.record(Api::Grpc, method, status, Clock::now() - start);
  }

  Service &service;
  Clock::time_point start;
  Method method = Method::Unknown;
  std::optional<Service::Turn> turn;
  std::atomic<bool> hasEnded = false;
};

ino_t inodeOf(int descriptor) {
  struct stat facts{};
  return fstat(descriptor, &facts) == 0 && S_ISSOCK(facts.st_mode)
             ? facts.st_ino
             : 0;
}

} // namespace

class GrpcServer::Implementation {
public:
  explicit Implementation(Service &service)
      : service(service), threads(service.options.maxConnections) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::ServerBuilder builder;
    builder.RegisterAsyncGenericService(&generic);
    builder.SetMaxReceiveMessageSize(
        static_cast<int>(service.options.maxBodyBytes()));
    builder.SetResourceQuota(grpc::ResourceQuota().Resize(
        std::max<uint64_t>(service.maxHeldBytes(), 1 << 30)));
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS,
                               kMaxIdleMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                               kMaxCallsPerConnection);
    // gRPC would unpack a small compressed message to any size.
    builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
    queue = builder.AddCompletionQueue();
    server = builder.BuildAndStart();
    require(server != nullptr, "cannot start gRPC");
    setReady(false);
    expectCall();
    dispatcher = std::thread([this] {
      void *tag = nullptr;
      for (bool ok = false; queue->Next(&tag, &ok);)
        (*std::unique_ptr<Handler>(static_cast<Handler *>(tag)))(ok);
    });
  }

  ~Implementation() {
    std::future<void> closed =
        std::async(std::launch::async, [this] { server->Shutdown(); });
    wasShutDown.get_future().wait();
    threads.waitForAll();
    // gRPC also waits for each client to confirm, which an idle one may not do.
    if (closed.wait_for(kTimeToConfirm) == std::future_status::timeout)
      grpc_server_cancel_all_calls(server->c_server());
    closed.wait();
    queue->Shutdown();
    dispatcher.join();
  }

  void setReady(bool isReady) {
    server->GetHealthCheckService()->SetServingStatus(isReady);
  }

  /// We accept connections ourselves, since gRPC has no limit on them. It does
  /// not say when it closes one, but the descriptor then has another inode.
  void accept(Socket socket) {
    auto isFull = [&] {
      return std::cmp_greater_equal(inodes.size(),
                                    service.options.maxConnections);
    };
    if (isFull())
      std::erase_if(inodes, [](const auto &entry) {
        return inodeOf(entry.first) != entry.second;
      });
    if (isFull())
      return service.metrics.record(Api::Grpc, Method::Unknown,
                                    Status::Unavailable, {});
    inodes[socket.get()] = inodeOf(socket.get());
    fcntl(socket.get(), F_SETFL, O_NONBLOCK);
    grpc::AddInsecureChannelFromFd(server.get(), socket.release());
  }

private:
  void expectCall() {
    auto rpc = std::make_shared<Rpc>(service);
    Handler *ending = rpc->watch();
    generic.RequestCall(&rpc->context, &rpc->stream, queue.get(), queue.get(),
                        then([this, rpc, ending](bool hasBegun) {
                          if (!hasBegun) {
                            delete ending;
                            return wasShutDown.set_value();
                          }
                          rpc->begin(threads);
                          expectCall();
                        }));
  }

  Service &service;
  Threads threads;
  grpc::AsyncGenericService generic;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;
  /// Set once no more calls will begin.
  std::promise<void> wasShutDown;
  std::thread dispatcher;
  std::map<int, ino_t> inodes;
};

GrpcServer::GrpcServer(Service &service)
    : listener(service.options.host, service.options.grpcPort, "--grpc-port"),
      self(std::make_unique<Implementation>(service)) {
  listener.start([this](Socket socket) { self->accept(std::move(socket)); });
}

GrpcServer::~GrpcServer() { listener.stop(); }

void GrpcServer::reportReady() { self->setReady(true); }

} // namespace statelift::serve
