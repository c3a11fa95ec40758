#include "pqkx/config/peer_folder.h"

#include "common/config/file_follower.h"
#include "common/config/peer_file.h"
#include "common/config/peer_table.h"

namespace pqkx::config {

struct PeerFolder::Impl {
  Status Take(const std::filesystem::path& file, const Result<std::string_view>& text) {
    const Result<Peer> peer = text ? ParsePeer(*text, file) : text.error();
    const Peer* const old = table.Find(file.stem());
    if (peer) table.Offer(*peer);
    if (!peer && !(text && old && StatesFingerprintsOf(*text, *old))) table.Remove(file.stem());
    return peer || (!text && text.error().reason() == Reason::kNotFound) ? Status() : peer.error();
  }

  Paths paths;
  PeerTable table;
  FileFollower follower;
};

PeerFolder::PeerFolder(const Paths& paths, std::optional<Fingerprint> own)
    : impl_(new Impl{paths, PeerTable(own)}) {}
PeerFolder::~PeerFolder() = default;

PeerFolder::Changes PeerFolder::ReadAll(Time now) {
  impl_->follower.Follow({.path = impl_->paths.peers(),
                          .wants = IsPeerFile,
                          .take = std::bind_front(&Impl::Take, impl_.get()),
                          .waits_for_editors = true},
                         now);
  return impl_->table.TakeChanges();
}

PeerFolder::Changes PeerFolder::Update(Time now) {
  impl_->follower.Update(now);
  return impl_->table.TakeChanges();
}

PeerFolder::Changes PeerFolder::Recheck(std::string_view name, Time now) {
  impl_->follower.Recheck(impl_->paths.peers(), std::string(name) + ".toml", now);
  return impl_->table.TakeChanges();
}

PeerFolder::Time PeerFolder::NextUpdate() const { return impl_->follower.NextUpdate(); }
int PeerFolder::descriptor() const { return impl_->follower.descriptor(); }

std::vector<Error> PeerFolder::problems() const {
  std::vector<Error> all = impl_->follower.problems();
  for (const auto& [name, left_out] : impl_->table.left_out()) {
    all.emplace_back(left_out.why.reason(), PeerPath(impl_->paths, name).string(), ": ",
                     left_out.why.message());
  }
  return all;
}

}  // namespace pqkx::config
