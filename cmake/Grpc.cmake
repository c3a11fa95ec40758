# Defines PkgConfig::PQKX_GRPC, for this build and for projects that use the installed package.
# It has nghttp2 too, which carries gRPC between hosts.
# Debian's gRPCConfig.cmake insists on the target's own protoc plugins, which a cross build lacks.
find_package(PkgConfig REQUIRED)

# pkgconf 1.8 walks every path through Abseil's modules, for half a minute. Below this depth lie
# only its internals, which the shared libraries bring themselves.
set(pqkx_callers_depth "$ENV{PKG_CONFIG_MAXIMUM_TRAVERSE_DEPTH}")
set(ENV{PKG_CONFIG_MAXIMUM_TRAVERSE_DEPTH} 5)
pkg_check_modules(PQKX_GRPC REQUIRED IMPORTED_TARGET GLOBAL grpc++>=1.51 protobuf
                  libnghttp2>=1.52)
set(ENV{PKG_CONFIG_MAXIMUM_TRAVERSE_DEPTH} "${pqkx_callers_depth}")
