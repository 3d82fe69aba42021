# SPDX-License-Identifier: GPL-2.0
"""SQL on Perfetto's trace processor, through its RPC stream (trace_processor.proto)."""
import io
import json
import pathlib
import subprocess

HERE = pathlib.Path(__file__).parent
APPEND, FINALIZE, QUERY = 1, 2, 3


def varint(value):
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value // 128)


def encode(*fields):
    return b"".join(
        varint(8 * number) + varint(value) if isinstance(value, int) else
        varint(8 * number + 2) + varint(len(value)) + value for number, value in fields)


def take_varint(stream):
    byte, = stream.read(1)
    return byte if byte < 128 else byte - 128 + 128 * take_varint(stream)


def take_field(stream):
    number, kind = divmod(take_varint(stream), 8)
    value = take_varint(stream)
    assert kind in (0, 2), "no reply has fixed-size fields"
    return number, stream.read(value) if kind else value


def decode(message):
    stream, fields = io.BytesIO(message), {}
    while stream.tell() < len(message):
        number, value = take_field(stream)
        fields[number] = value
    return fields


class TraceProcessor:
    def __init__(self, path):
        ui = subprocess.check_output([HERE / "fetch-perfetto.sh"], text=True).strip()
        release = next(pathlib.Path(ui).glob("v*"))
        self.engine = subprocess.Popen(["node", HERE / "engine.js", release],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.calls = 0
        with open(path, "rb") as trace:
            while part := trace.read(1 << 20):
                error = decode(self.call(APPEND, (101, part)).get(201, b"")).get(2)
                assert not error, error
        self.call(FINALIZE)

    def reply(self):
        reply = decode(take_field(self.engine.stdout)[1])
        assert 5 not in reply, reply[5]
        return reply

    def call(self, method, *arguments):
        self.engine.stdin.write(encode((1, encode((1, self.calls), (2, method), *arguments))))
        self.engine.stdin.flush()
        self.calls += 1
        return self.reply()

    def execute(self, sql):
        """Returns the text cells of the result."""
        reply, cells = self.call(QUERY, (103, encode((1, sql.encode())))), b""
        while True:
            result = decode(reply[203])
            assert not result.get(2), result[2].decode()
            batch = decode(result[3])
            cells += batch.get(5, b"")
            if batch.get(6):
                return cells.split(b"\0")[:-1]
            reply = self.reply()

    def select(self, columns, rest):
        """The rows of `SELECT columns rest`."""
        rows = self.execute(f"SELECT json_array({columns}) {rest}")
        return [tuple(json.loads(row)) for row in rows]
