#include "cli/gateway.h"

namespace pqkx::cli {

Command GatewayCommand() {
  return {"gateway",
          "Serve keys to routers on a local link, by ETSI GS QKD 014 and SKIP",
          {{"--config", "FILE", "The gateway's address, certificates and devices", "", true}},
          {"pqkx gateway --config gateway.toml"},
          [](const Arguments& args) { return StartProgram("pqkx-gateway", args); }};
}

}  // namespace pqkx::cli
