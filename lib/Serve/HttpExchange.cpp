#include "Serve/HttpExchange.h"

#include "Serve/Protocol/Compression.h"
#include "Serve/RestApi.h"

#include <arpa/inet.h>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/serializer.hpp>
#include <boost/beast/http/string_body.hpp>

namespace beast = boost::beast;
namespace http = beast::http;

namespace statelift::serve {
namespace {

using Parser = http::request_parser<http::string_body>;
using Request = http::request<http::string_body>;
using Response = http::response<http::string_body>;
using Phase = HttpSocket::Phase;

constexpr uint32_t kMaxHeaderBytes = 32 << 10;
constexpr size_t kFirstReadBytes = 4 << 10, kLaterReadBytes = 64 << 10;
/// This is longer than load balancers keep a connection, so that they close it
/// first, and never send a request into one that is closing.
constexpr std::chrono::seconds kMaxIdle{620};
constexpr unsigned kHttp11 = 11;

/// Whether no stranger's DNS server can make the name stand for this machine.
bool isLocalHost(std::string_view authority, const Options &options) {
  if (authority.empty() || authority.starts_with('['))
    return true;
  std::string host(authority.substr(0, authority.find(':')));
  in_addr address{};
  auto matches = [&](std::string_view name) {
    return beast::iequals(host, name);
  };
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         matches("localhost") || matches(options.host) ||
         std::ranges::any_of(options.allowedHosts, matches);
}

/// A browser marks each request that a page makes to another site. A page whose
/// name has been pointed at this machine is no other site, but its Host shows.
void refuseWebPages(const Request &request, bool isLoopback,
                    const Options &options) {
  std::string_view site = request["Sec-Fetch-Site"];
  refuseUnless(
      request.count(http::field::origin) == 0 &&
          (site.empty() || site == "none"),
      Status::Forbidden,
      "web pages may not call this server; put a proxy in front that "
      "checks the Origin and Sec-Fetch-Site headers, and removes them");
  std::string_view host = request[http::field::host];
  refuseUnless(!isLoopback || isLocalHost(host, options), Status::Forbidden,
               "this server does not answer to the host '", host,
               "'; call it by its address, or start it with --allow-host");
}

std::optional<std::string_view> sessionOf(const Request &request) {
  auto [first, end] = request.equal_range(kSessionHeader);
  if (first == end)
    return std::nullopt;
  require(std::next(first) == end, "the request names more than one session");
  return first->value();
}

bool isCompressed(const Request &request) {
  std::string_view encoding = request[http::field::content_encoding];
  if (encoding.empty() || beast::iequals(encoding, "identity"))
    return false;
  refuseUnless(beast::iequals(encoding, "gzip") ||
                   beast::iequals(encoding, "deflate"),
               Status::UnknownEncoding, "send the body in gzip, or as it is");
  return true;
}

Response toResponse(RestAnswer answer, unsigned version, bool keepsAlive) {
  Response response(static_cast<http::status>(codesOf(answer.status).http),
                    version, std::move(answer.body));
  response.set(http::field::content_type, answer.contentType);
  if (answer.status != Status::Ok)
    response.set("X-Content-Type-Options", "nosniff");
  if (answer.status == Status::Unavailable)
    response.set(http::field::retry_after, "1");
  response.keep_alive(keepsAlive);
  response.prepare_payload();
  return response;
}

/// `send` takes some pieces, and returns how many bytes it took, or 0 to stop.
template <typename Send>
bool serialize(Response &response, Send send) {
  http::response_serializer<http::string_body> serializer(response);
  size_t sent = 1;
  for (beast::error_code error; sent > 0 && !serializer.is_done();) {
    std::array<iovec, 32> pieces;
    size_t count = 0;
    serializer.next(error, [&](beast::error_code &, const auto &buffers) {
      for (boost::asio::const_buffer piece : buffers)
        if (count < pieces.size())
          pieces[count++] = {const_cast<void *>(piece.data()), piece.size()};
    });
    sent = send(std::span(pieces).first(count));
    serializer.consume(sent);
  }
  return sent > 0;
}

class Connection {
public:
  Connection(HttpSocket &socket, Service &service, bool isLoopback)
      : socket(socket), service(service), isLoopback(isLoopback) {}

  /// Returns whether the connection can take another request.
  bool exchange(const std::atomic<bool> &isStopping) {
    if (unparsed.size() == 0) {
      // Thousands of connections may be idle.
      if (unparsed.capacity() > kFirstReadBytes)
        unparsed.shrink_to_fit();
      socket.enter(Phase::Idle, Clock::now() + kMaxIdle);
      if (!receive(kFirstReadBytes))
        return false;
    }
    Clock::time_point start = Clock::now();
    Parser parser;
    Route route;
    RestAnswer answer;
    try {
      socket.enter(Phase::Reading, service.deadlineFrom(start));
      answer = readAndAnswer(parser, route);
    } catch (const std::exception &exception) {
      answer = answerFailure(exception);
    }
    Clock::time_point end = Clock::now();
    service.metrics.record(Api::Rest, route.method, answer.status, end - start);

    Request &request = parser.get();
    std::string().swap(request.body());
    bool goesOn = parser.is_done() && parser.keep_alive() && !isStopping;
    Response response = toResponse(
        std::move(answer),
        parser.is_header_done() ? request.version() : kHttp11, goesOn);
    if (request.method() == http::verb::head)
      response.body().clear();
    socket.enter(Phase::Writing, service.deadlineFrom(end));
    if (!send(response))
      return false;
    if (!goesOn && (!parser.is_done() || unparsed.size() > 0))
      socket.linger();
    return goesOn;
  }

private:
  bool receive(size_t wanted) {
    boost::asio::mutable_buffer room = unparsed.prepare(wanted);
    size_t count = socket.receive(room.data(), room.size());
    unparsed.commit(count);
    return count > 0;
  }

  bool send(Response &response) {
    return serialize(
        response, [&](std::span<iovec> pieces) { return socket.send(pieces); });
  }

  /// Parses the header, or some more of the body.
  void parseMore(Parser &parser) {
    beast::error_code error = http::error::need_more;
    if (unparsed.size() > 0)
      unparsed.consume(parser.put(unparsed.data(), error));
    if (error == http::error::body_limit)
      service.refuseBody();
    // The parser bounds the header, but not the lines around a chunk.
    refuseUnless(error != http::error::header_limit &&
                     (error != http::error::need_more ||
                      unparsed.size() <= kMaxHeaderBytes),
                 Status::HeaderTooLarge, "the header has more than ",
                 kMaxHeaderBytes, " bytes");
    if (error && error != http::error::need_more)
      fail("the request is not valid HTTP/1.1: ", error.message());
    if (!error ||
        receive(parser.is_header_done() ? kLaterReadBytes : kFirstReadBytes))
      return;
    refuseUnless(!socket.wasInterrupted(), Status::TooSlow,
                 "the request took longer to arrive than --timeout allows");
    fail("the request is cut short");
  }

  RestAnswer readAndAnswer(Parser &parser, Route &route) {
    parser.header_limit(kMaxHeaderBytes);
    // The true limit depends on the path.
    parser.body_limit(UINT64_MAX);
    while (!parser.is_header_done())
      parseMore(parser);
    Request &request = parser.get();
    refuseWebPages(request, isLoopback, service.options);
    route = parseRoute(request.method_string(), request.target());
    bool wasCompressed = isCompressed(request);
    uint64_t limit = maxBodyOf(service, route);
    if (parser.content_length().value_or(0) > limit)
      service.refuseBody();
    parser.body_limit(limit);

    if (!parser.is_done() && unparsed.size() == 0 &&
        beast::iequals(request[http::field::expect], "100-continue")) {
      Response goOn(http::status::continue_, kHttp11);
      socket.enter(Phase::Writing, service.deadlineFrom(Clock::now()));
      send(goOn);
      socket.enter(Phase::Reading, service.deadlineFrom(Clock::now()));
    }
    Service::BodyCharge charge(service, limit);
    while (!parser.is_done()) {
      parseMore(parser);
      charge.raiseTo(request.body().size());
    }
    socket.enter(Phase::Working);
    if (wasCompressed)
      request.body() = decompress(
          request.body(), [&](uint64_t bytes) { charge.raiseTo(bytes); });
    Deadline deadline(service.deadlineFrom(Clock::now()),
                      [this] { return socket.hasClientLeft(); });
    return answerRest(service, route, sessionOf(request), request.body());
  }

  HttpSocket &socket;
  Service &service;
  bool isLoopback;
  beast::flat_buffer unparsed;
};

} // namespace

void answerRequests(HttpSocket &socket, Service &service, bool isLoopback,
                    const std::atomic<bool> &isStopping) {
  Connection connection(socket, service, isLoopback);
  for (bool goesOn = true; goesOn;)
    goesOn = connection.exchange(isStopping);
}

std::string refusalText(const Failure &failure) {
  Response response =
      toResponse(answerFailure(failure), kHttp11, /*keepsAlive=*/false);
  std::string bytes;
  serialize(response, [&](std::span<iovec> pieces) {
    size_t before = bytes.size();
    for (iovec piece : pieces)
      bytes.append(static_cast<const char *>(piece.iov_base), piece.iov_len);
    return bytes.size() - before;
  });
  return bytes;
}

} // namespace statelift::serve
