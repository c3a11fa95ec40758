pqkx_add_for_base_backends(pqkx_core
  bcns15.cc
  lindner_peikert.cc
  newhope_usenix.cc
  ntru_1998.cc
  ntru_ees.cc
  singh.cc)

# These make no use of the back ends' vectors.
target_sources(pqkx_core_portable PRIVATE bliss.cc mceliece.cc sidh_compressed.cc sike.cc u_lp.cc)

set_property(SOURCE ../families.cc DIRECTORY ../.. PROPERTY COMPILE_DEFINITIONS PQKX_HISTORIC)
