# A script: writes to OUTPUT the definition of fingerprint() for the files that LIST names.
file(READ "${LIST}" sources)
foreach(source IN LISTS sources)
  file(SHA256 "${source}" hash)
  string(SHA256 all "${all}${hash}")
endforeach()
file(WRITE "${OUTPUT}" "namespace belay {\nconst char* fingerprint() { return \"${all}\"; }\n}\n")
