# A script: writes the bytes of INPUT to OUTPUT, as the C slice NAME.
file(READ "${INPUT}" hex HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" text "${hex}")
file(WRITE "${OUTPUT}" "#include \"base/slice.h\"\nconst struct slice ${NAME} = SLICE_INIT(\"${text}\");\n")
