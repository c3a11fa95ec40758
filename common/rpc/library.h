// Workarounds for the gRPC library as a whole.
#pragma once

namespace pqkx::rpc {

// Keeps gRPC running until the program ends; left to itself it stops its threads whenever the last
// channel goes. Also turns off Abseil's deadlock detector, a debugging aid that Debian's build
// leaves on, and that updates a global graph at every lock.
void PrepareGrpcLibrary();

// gRPC 1.51's timer thread sleeps until a time of the wall clock. If that clock is set back by a
// day, its pings and time limits stop for a day, unless this wakes it.
void WakeGrpcTimers();

}  // namespace pqkx::rpc
