// Every command. Each is defined in the file that bears its name, or its group's.
#include "cli/command.h"
#include "cli/gateway.h"
#include "cli/lab.h"

namespace pqkx::cli {

Command SchemesCommand();
Command HandshakeCommand();
Command InitCommand();
Command IdCommand();
Command PeerAddCommand();
Command PeerSetCommand();
Command PeerImportCommand();
Command PeerListCommand();
Command PeerRemoveCommand();
Command InviteCommand();
Command InviteListCommand();
Command InviteRevokeCommand();
Command JoinCommand();
Command KeyNewCommand();
Command KeyClaimCommand();
Command KeyWatchCommand();
Command AppAddCommand();
Command AppListCommand();
Command AppRemoveCommand();
Command StatusCommand();
Command CheckCommand();
Command WireGuardCommand();
Command KemKeygenCommand();
Command KemEncapsCommand();
Command KemDecapsCommand();
Command CompletionCommand();
Command ManualCommand();

std::vector<Command> AllCommands() {
  return {
      SchemesCommand(),
      HandshakeCommand(),
      InitCommand(),
      IdCommand(),
      PeerAddCommand(),
      PeerSetCommand(),
      PeerImportCommand(),
      PeerListCommand(),
      PeerRemoveCommand(),
      InviteCommand(),
      InviteListCommand(),
      InviteRevokeCommand(),
      JoinCommand(),
      KeyNewCommand(),
      KeyClaimCommand(),
      KeyWatchCommand(),
      AppAddCommand(),
      AppListCommand(),
      AppRemoveCommand(),
      StatusCommand(),
      CheckCommand(),
      WireGuardCommand(),
      GatewayCommand(),
      KemKeygenCommand(),
      KemEncapsCommand(),
      KemDecapsCommand(),
      BenchKemCommand(),
      BenchHandshakeCommand(),
      BenchArithCommand(),
      BenchPapersCommand(),
      BenchSignCommand(),
      ReportCommand(),
      // For packagers.
      CompletionCommand(),
      ManualCommand(),
  };
}

}  // namespace pqkx::cli
