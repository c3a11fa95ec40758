#include "server/port/reflection.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <grpcpp/support/status.h>

#include <array>

#include "common/rpc/parse.h"
#include "server/port/reflection.pb.h"

namespace pqkx::server {
namespace {

using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;

// The last is described by gRPC's library, which serves it at the local socket. Their files import
// no other.
constexpr std::array kPortServices{"pqkx.v1.ExchangeService", "grpc.health.v1.Health",
                                   "grpc.reflection.v1alpha.ServerReflection"};

// A pool of its own, since the program's one remembers each name that it fails to find.
const DescriptorPool& PortPool() {
  static const DescriptorPool* const pool = [] {
    auto* const made = new DescriptorPool;
    for (const char* name : kPortServices) {
      const auto* service = DescriptorPool::generated_pool()->FindServiceByName(name);
      google::protobuf::FileDescriptorProto file;
      if (service == nullptr) continue;
      service->file()->CopyTo(&file);
      made->BuildFile(file);
    }
    return made;
  }();
  return *pool;
}

const FileDescriptor* FindFile(const reflection::Request& request) {
  if (request.has_file_by_name()) return PortPool().FindFileByName(request.file_by_name());
  return PortPool().FindFileContainingSymbol(request.file_with_symbol());
}

reflection::Response Reflect(const reflection::Request& request) {
  reflection::Response response;
  response.set_host(request.host());
  *response.mutable_request() = request;
  if (request.has_list_services()) {
    for (const char* name : kPortServices) {
      if (PortPool().FindServiceByName(name)) {
        response.mutable_services()->add_services()->set_name(name);
      }
    }
  } else if (PortPool().FindMessageTypeByName(request.extension_numbers_of())) {
    response.mutable_extension_numbers()->set_type(request.extension_numbers_of());  // It has none.
  } else if (const FileDescriptor* found = FindFile(request)) {
    google::protobuf::FileDescriptorProto file;
    found->CopyTo(&file);
    response.mutable_files()->add_files(file.SerializeAsString());
  } else {
    response.mutable_failure()->set_code(grpc::NOT_FOUND);
    response.mutable_failure()->set_text("this port has nothing of that name");
  }
  return response;
}

class ReflectionMethod final : public ServedCall {
  void OnRequest(ByteView bytes) override {
    constexpr size_t kLargestQuestion = 1024;  // The reply repeats it.
    if (bytes.size() > kLargestQuestion) {
      return Finish(Error(Reason::kResourceExhausted, "a request for reflection may have at most ",
                          kLargestQuestion, " bytes"));
    }
    reflection::Request request;
    const Status parsed = rpc::Parse(bytes, request);
    parsed ? Send(Reflect(request)) : Finish(parsed);
  }

  void OnLastRequest() override { Finish({}); }
};

}  // namespace

std::shared_ptr<ServedCall> NewReflectionCall() { return std::make_shared<ReflectionMethod>(); }

}  // namespace pqkx::server
