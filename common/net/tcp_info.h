#pragma once

#include "common/exchange/link_reading.h"

namespace pqkx::net {

exchange::LinkReading MeasureTcp(int fd);

}  // namespace pqkx::net
