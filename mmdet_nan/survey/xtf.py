"""The side-scan pings of an XTF file, read through pyxtf's structures.

pyxtf's own loop is not used. It unpickles any `.pyxtf_idx` file beside the recording, which can
run code, and it can neither return to a ping nor go on after a damaged one.
"""

import math
from array import array
from collections.abc import Iterator
from ctypes import sizeof
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from pyxtf import (
    XTFChanInfo,
    XTFChannelType,
    XTFCorrectionFlags,
    XTFFileHeader,
    XTFHeaderType,
    XTFPacketStart,
    XTFPingChanHeader,
    XTFPingHeader,
    XTFSampleFormat,
)
from tqdm import tqdm

from mmdet_nan.errors import InputError

SIDES = ("port", "starboard")
_FORMAT, _MAGIC = 123, 0xFACE
_PING_START = _MAGIC.to_bytes(2, "little") + bytes([XTFHeaderType.sonar])
_MAX_PACKET = 2**24
_BLOCK = 1024


class Ping(NamedTuple):
    """The sensor's state at one ping: metres, degrees, knots, and x and y in the file's units.

    Attributes:
        seconds: Since midnight.
        towed: Whether cable is out, or an offset of the fish from the ship is logged.
    """

    number: float
    seconds: float
    x: float
    y: float
    ship_x: float
    ship_y: float
    heading: float
    speed: float
    altitude: float
    layback: float
    towed: float


class Trace(NamedTuple):
    """One side of a ping. All is 0 where the ping lacks that side.

    Attributes:
        offset: Of its samples in the file.
        reach: The range of its farthest sample, in metres.
        delay: Seconds from the ping to its nearest sample.
        weight: Samples are stored multiplied by 2 ** weight.
    """

    offset: float = 0
    samples: float = 0
    reach: float = 0
    delay: float = 0
    weight: float = 0


_TRACE = np.dtype([(name, float) for name in Trace._fields])
_ROW = np.dtype([*((name, float) for name in Ping._fields), ("traces", _TRACE, len(SIDES))])


class Recording:
    """An index of one port and one starboard channel. Their samples stay on disk.

    Attributes:
        pings: A row for each ping, with the fields of `Ping` and a `Trace` for each side.
        nav_units: 3 for degrees, 0 for metres.
        on_ground: For each side, whether its samples are spaced in ground range, not slant range.
        notes: What was not read, and why.
    """

    def __init__(self, path: Path, file: BinaryIO, channel_pair: int = 1) -> None:
        self._path, self._file, self._size = path, file, path.stat().st_size
        self.notes: list[str] = []
        self._read_header()
        self._choose_channels(channel_pair)
        rows = array("d")
        for ping, traces in self._pings():
            rows.extend([*ping, *traces[0], *traces[1]])
        if not rows:
            raise InputError(f"{path}: holds no whole side-scan ping.")
        self.pings = np.frombuffer(rows, _ROW)

    def samples(self, row: int, side: int) -> np.ndarray:
        """Return a trace's amplitudes in stored order, as float32."""
        offset, count, _, _, weight = self.pings["traces"][row, side].item()
        dtype = self._dtypes[side]
        self._file.seek(int(offset))
        stored = np.frombuffer(self._file.read(int(count) * dtype.itemsize), dtype)
        return stored.astype(np.float32) * np.float32(2.0 ** -min(max(weight, -64), 64))

    def _read_header(self) -> None:
        data = self._file.read(_BLOCK)
        if len(data) < _BLOCK or data[0] != _FORMAT:
            raise InputError(f"{self._path}: is not an XTF file.")
        header = XTFFileHeader.from_buffer_copy(data)
        self.nav_units: int = header.NavUnits
        start, step = XTFFileHeader.ChanInfo.offset, sizeof(XTFChanInfo)
        # The header grows by a block for each eight channels beyond its six.
        data += self._file.read(_BLOCK * math.ceil(max(0, header.channel_count() - 6) / 8))
        places = range(start, len(data) - step + 1, step)
        self._channels = [XTFChanInfo.from_buffer_copy(data, place) for place in places]

    def _choose_channels(self, pair: int) -> None:
        kinds = np.array([channel.TypeOfChannel for channel in self._channels])
        numbers = [np.flatnonzero(kinds == k) for k in (XTFChannelType.port, XTFChannelType.stbd)]
        if pair > (pairs := max(map(len, numbers))):
            fault = f"has no channel pair {pair}, only {pairs}" if pairs else "has no side-scan"
            raise InputError(f"{self._path}: {fault}.")
        if pairs > 1:
            self.notes.append(f"channel pair {pair} of {pairs} was read; see --channel-pair")
        self._sides = {int(n[pair - 1]): side for side, n in enumerate(numbers) if len(n) >= pair}
        self._dtypes, self.on_ground = [np.dtype("u1")] * 2, [False] * 2
        for number, side in self._sides.items():
            channel = self._channels[number]
            size, form = channel.BytesPerSample, channel.SampleFormat
            if size not in (1, 2, 4) or form == XTFSampleFormat.ibm_float:
                raise InputError(f"{self._path}: its samples are neither integers nor IEEE floats.")
            is_float = form == XTFSampleFormat.float and size == 4
            self._dtypes[side] = np.dtype("<f4" if is_float else f"<u{size}")
            self.on_ground[side] = channel.CorrectionFlags == XTFCorrectionFlags.ground_range

    def _pings(self) -> Iterator[tuple[Ping, list[Trace]]]:
        """Some recorders give each side a packet of its own, under one ping number."""
        ping = None
        traces: dict[int, Trace] = {}
        for next_ping, more in self._packets():
            if ping and (next_ping.number != ping.number or traces.keys() & more):
                yield ping, [traces.get(side, Trace()) for side in (0, 1)]
                traces = {}
            ping, traces = next_ping, traces | more
        if ping:
            yield ping, [traces.get(side, Trace()) for side in (0, 1)]

    def _packets(self) -> Iterator[tuple[Ping, dict[int, Trace]]]:
        offset, lost = self._file.tell(), 0
        how = {"unit": "B", "unit_scale": True, "delay": 1, "leave": False}
        with tqdm(desc="Indexing", total=self._size, **how) as progress:
            while offset < self._size:
                progress.update(offset - progress.n)
                try:
                    kind, packet = self._packet_at(offset)
                    if kind == XTFHeaderType.sonar and (parsed := self._parse(packet, offset))[1]:
                        yield parsed
                    offset += len(packet)
                except (ValueError, IndexError):
                    resumed = self._next_ping(offset + 1)
                    if resumed == self._size:
                        self.notes.append(
                            f"the file is truncated or damaged at byte {offset:,} of "
                            f"{self._size:,}; the pings before that were read"
                        )
                    else:
                        lost += resumed - offset
                    offset = resumed
        if lost:
            self.notes.append(f"{lost:,} damaged bytes between pings were skipped")

    def _packet_at(self, offset: int) -> tuple[int, bytes]:
        self._file.seek(offset)
        data = self._file.read(sizeof(XTFPacketStart))
        start = XTFPacketStart.from_buffer_copy(data)
        room = min(self._size - offset, _MAX_PACKET)
        if start.MagicNumber != _MAGIC or not len(data) <= start.NumBytesThisRecord <= room:
            raise ValueError("not a whole packet")
        return start.HeaderType, data + self._file.read(start.NumBytesThisRecord - len(data))

    def _next_ping(self, offset: int) -> int:
        while offset < self._size:
            self._file.seek(offset)
            chunk = self._file.read(64 * _BLOCK + len(_PING_START))
            if (found := chunk.find(_PING_START)) >= 0:
                return offset + found
            offset += 64 * _BLOCK
        return self._size

    def _parse(self, packet: bytes, offset: int) -> tuple[Ping, dict[int, Trace]]:
        header, end = XTFPingHeader.from_buffer_copy(packet), sizeof(XTFPingHeader)
        traces, numbers = {}, set()
        for index in range(header.NumChansToFollow):
            part = XTFPingChanHeader.from_buffer_copy(packet, end)
            # Some writers leave every number at 0, and rely on the order.
            numbers.add(number := index if part.ChannelNumber in numbers else part.ChannelNumber)
            channel = self._channels[number]
            start, count = end + sizeof(part), part.NumSamples or channel.Reserved
            if (end := start + count * channel.BytesPerSample) > len(packet):
                raise ValueError("more samples than the packet holds")
            if (side := self._sides.get(number)) is not None and count:
                reach = (self.on_ground[side] and part.GroundRange) or part.SlantRange
                traces[side] = Trace(offset + start, count, reach, part.TimeDelay, part.Weight)
        return _state(header), traces


def _state(header: XTFPingHeader) -> Ping:
    return Ping(
        number=header.PingNumber,
        seconds=header.Hour * 3600 + header.Minute * 60 + header.Second + header.HSeconds / 100,
        x=header.SensorXcoordinate,
        y=header.SensorYcoordinate,
        ship_x=header.ShipXcoordinate,
        ship_y=header.ShipYcoordinate,
        heading=header.SensorHeading,
        speed=header.SensorSpeed,
        altitude=header.SensorPrimaryAltitude,
        layback=header.Layback,
        towed=any((header.CableOut, header.FishPositionDeltaX, header.FishPositionDeltaY)),
    )
