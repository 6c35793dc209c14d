# Static, because the rank's library and the restorer may depend on nothing but libc.
find_library(XXHASH_ARCHIVE libxxhash.a REQUIRED)
find_library(LZ4_ARCHIVE liblz4.a REQUIRED)
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)

belay_library(image USES belay_base "${XXHASH_ARCHIVE}" "${LZ4_ARCHIVE}" "${ZSTD_ARCHIVE}")
target_link_options(belay_image INTERFACE -Wl,--exclude-libs,libxxhash.a:liblz4.a:libzstd.a)
