// Loaded into every Node.js process of a check. It appends test results to takim's records file, as JSON lines.
// The hooks of the runners follow in the same file. None may throw into the program that it observes.
'use strict';

const { openSync, writeSync } = require('node:fs');
const Module = require('node:module');
const { stringify } = JSON;

const MAX_MESSAGE_LENGTH = 500;
const captureMode = process.env.TAKIM_TEST_CAPTURE;
const isKeepGoing = captureMode === 'keep_going';
const shimDirectory = `${__dirname}/bin`;
/** @type {number | undefined} */
let recordsDescriptor;

/**
 * Returns a function that calls `action` and ignores its exceptions.
 * @template {unknown[]} Arguments
 * @param {(...values: Arguments) => unknown} action
 * @returns {(...values: Arguments) => void}
 */
function ignoreErrors(action) {
  return (...values) => {
    try {
      action(...values);
    } catch {
      // The verdict of the command matters more than its report.
    }
  };
}

/** @type {(record: object) => void} */
const writeRecord = ignoreErrors((record) => {
  recordsDescriptor ??= openSync(`${__dirname}/records`, 'a');
  // A lone surrogate is not valid in the UTF-8 that takim reads.
  const line = stringify(record, (_, value) => (typeof value === 'string' ? (value.toWellFormed?.() ?? value) : value));
  writeSync(recordsDescriptor, `${line}\n`);
});

/**
 * @param {string} runner
 * @param {string | undefined} path The absolute path of the test file.
 * @param {string[]} names The enclosing suites, then the test.
 * @param {'passed' | 'failed' | 'errored' | 'skipped'} status
 * @param {any} [error] The exception of a failed test, or its text.
 */
function writeTest(runner, path, names, status, error) {
  // An error from a worker process can have its type only in its stack.
  const type = /^\w+Error(?=:)/.exec(error?.stack)?.[0] ?? error?.name;
  const text = typeof error === 'string' ? error : `${type}: ${error?.message}`;
  const message = status === 'failed' ? text.slice(0, MAX_MESSAGE_LENGTH) : undefined;
  writeRecord({ event: 'test', runner, path: path ?? '', names: names.map(String), status, message });
}

/**
 * Hides takim's variables from the tests, so that a run that they start is not counted.
 * @returns {(() => void) | undefined} A function that restores them, or `undefined` if this run is itself nested.
 */
function beginTopLevelRun() {
  const { TAKIM_TEST_CAPTURE, TAKIM_NODE_OPTION = '', NODE_OPTIONS = '' } = process.env;
  if (!TAKIM_TEST_CAPTURE) return undefined;
  delete process.env.TAKIM_TEST_CAPTURE;
  process.env.NODE_OPTIONS = NODE_OPTIONS.replace(TAKIM_NODE_OPTION, '').trim();
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
  return () => Object.assign(process.env, { TAKIM_TEST_CAPTURE, NODE_OPTIONS });
}

/**
 * Passes the exports of each `require` through `transform`.
 * @param {(request: string, exports: any) => any} transform
 */
function interceptRequire(transform) {
  const load = Module._load;
  Module._load = function loadAndTransform(request, ...rest) {
    return transform(request, load.call(this, request, ...rest));
  };
}

/**
 * Calls `observe` with each event emitter while it is constructed.
 * @param {(className: string, emitter: any) => unknown} observe
 */
function observeEmitters(observe) {
  const EventEmitter = require('node:events');
  const initialize = EventEmitter.init;
  const observeSafely = ignoreErrors((emitter) => observe(emitter.constructor.name, emitter));
  EventEmitter.init = function initializeAndObserve(...values) {
    const result = initialize.apply(this, values);
    observeSafely(this);
    return result;
  };
}

function installHooks() {
  if (!captureMode || !require('node:worker_threads').isMainThread) return;
  // The shim of `node` removed its directory, which the scripts that npm starts still need.
  if (process.env.PATH && !process.env.PATH.split(':').includes(shimDirectory)) {
    process.env.PATH = `${shimDirectory}:${process.env.PATH}`;
  }
  installNodeHook();
  const script = process.argv[1] ?? '';
  if (/\/vitest(\.mjs|\/dist\/cli\.js)?$/.test(script)) installVitestHook();
  else if (/\/_?mocha(\.js|\/lib\/cli\/cli\.c?js)?$/.test(script)) installMochaHook();
  // Jest also runs inside other tools, such as react-scripts.
  else if (/node_modules|jest/.test(script) && !/\/np[mx](-cli\.js)?$/.test(script)) installJestHook();
}

ignoreErrors(installHooks)();
