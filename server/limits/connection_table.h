#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

#include "server/clock.h"
#include "server/limits/fair_seats.h"

namespace pqkx::server {

// Caps the open TCP connections. gRPC closes them without telling anyone, so each is recorded by
// its descriptor and inode, and the closed ones are found when the table is full. Not thread-safe.
class ConnectionTable {
 public:
  // False if there is no room for `fd`. May reset another source's connection to make room.
  bool Admit(int fd, const Source& source, size_t capacity);

  // Resets the connections of the fewest sources that sent half of all bytes, and names those.
  std::vector<Source> ResetHeaviestSources();

 private:
  struct Record {
    ino_t inode;
    Source source;
    FairSeats<int>::Ticket ticket;
  };

  void Forget(int fd);
  void ForgetClosed();
  void Reset(int fd);

  FairSeats<int> seats_;
  std::map<int, Record> records_;
  Time next_sweep_;
};

}  // namespace pqkx::server
