# A script: writes C to OUTPUT that has the bytes of INPUT as the slice NAME, and their SHA-256 as NAME_digest.
file(READ "${INPUT}" hex HEX)
file(SHA256 "${INPUT}" digest)
string(REGEX REPLACE "(..)" "\\\\x\\1" text "${hex}")
file(WRITE "${OUTPUT}" "#include \"base/slice.h\"
const struct slice ${NAME} = SLICE_INIT(\"${text}\");
const char ${NAME}_digest[] = \"${digest}\";
")
