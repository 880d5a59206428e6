;; Sends its standard input to host-proxy:9090 and prints the reply, through the sockets of WASIX.
(module
  (import "wasix_32v1" "sock_open" (func $open (param i32 i32 i32 i32) (result i32)))
  (import "wasix_32v1" "sock_connect" (func $connect (param i32 i32) (result i32)))
  (import "wasix_32v1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasix_32v1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasix_32v1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  ;; At 0 is the socket, at 8 a buffer's place and length, at 16 a count, and at 32 IPv4, 9090 and 198.18.0.1.
  (data (i32.const 8) "\00\04\00\00")
  (data (i32.const 32) "\01\00\82\23\c6\12\00\01")

  (func $check (param $error i32)
    (if (local.get $error) (then (call $exit (local.get $error)))))

  (func $copy (param $from i32) (param $to i32)
    (loop $more
      (i32.store (i32.const 12) (i32.const 4096))
      (call $check (call $read (local.get $from) (i32.const 8) (i32.const 1) (i32.const 12)))
      (if (i32.load (i32.const 12))
        (then (call $check (call $write (local.get $to) (i32.const 8) (i32.const 1) (i32.const 16)))
              (br $more)))))

  (func (export "_start")
    (call $check (call $open (i32.const 1) (i32.const 1) (i32.const 6) (i32.const 0)))
    (call $check (call $connect (i32.load (i32.const 0)) (i32.const 32)))
    (call $copy (i32.const 0) (i32.load (i32.const 0)))
    (call $copy (i32.load (i32.const 0)) (i32.const 1))))
