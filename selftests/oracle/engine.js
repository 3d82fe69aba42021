// SPDX-License-Identifier: GPL-2.0
// Usage: node engine.js DIRECTORY
// Runs the web worker that holds Perfetto's trace processor, with standard input and output
// for its message port.
'use strict';
const fs = require('fs');
const vm = require('vm');

const read = name => fs.readFileSync(`${process.argv[2]}/${name}`);
const quiet = () => {};

// The worker asks for one file, its WebAssembly.
class XMLHttpRequest {
	status = 200;
	open() {}
	send() {
		this.response = new Uint8Array(read('trace_processor.wasm')).buffer;
	}
}

const worker = vm.createContext({
	TextDecoder, TextEncoder, URL, Uint8Array, XMLHttpRequest, clearTimeout, performance,
	setTimeout,
	console: { error: quiet, log: quiet, warn: quiet },
	crypto: require('crypto').webcrypto,
	importScripts: quiet,
	location: { href: 'file:///' },
});
worker.self = worker;
vm.runInContext(read('engine_bundle.js').toString(), worker);

// The worker finishes starting in promises, which run before any input is read.
const port = { postMessage: bytes => process.stdout.write(Buffer.from(bytes)) };
worker.onmessage({ data: port });
process.stdin.on('data', bytes => port.onmessage({ data: new Uint8Array(bytes) }));
