import assert from 'node:assert/strict';
import { Buffer } from 'node:buffer';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import rhea from 'rhea';
import { close, connect, openReceiver, openSender, send, transports } from './amqp.js';
import { configure, createQueue, depth, name, patience } from './broker.js';

const { types } = rhea;
const [COORDINATOR, DECLARE, DISCHARGE, TRANSACTIONAL_STATE, ACCEPTED] = [0x30, 0x31, 0x32, 0x34, 0x24];

const described = (code, ...fields) => types.wrap_described(types.wrap_list(fields), code);

// Sends a described value as an amqp-value section, which rhea's own encoder would strip of its descriptor.
function control(coordinator, value) {
  const writer = new types.Writer();
  writer.write(value);
  return send(coordinator, Buffer.concat([Buffer.from([0x00, 0x53, 0x77]), writer.toBuffer()]), undefined, 0);
}

for (const [transport, options] of Object.entries(transports)) {
  describe(`rhea over ${transport}`, () => {
    // Runs a test with a connection, a new queue and a sender to it.
    const scenario = (title, body, attributes) =>
      test(title, patience, async (t) => {
        const [connection, queue] = [await connect(t, options), await createQueue(attributes)];
        await body({ t, connection, queue, sender: await openSender(connection, queue) });
      });

    scenario('every type comes out in the bytes that it went in', async ({ connection, queue, sender }) => {
      const simple = [
        types.wrap(null), types.wrap_boolean(true), types.wrap_ubyte(255), types.wrap_ushort(65535), types.wrap_uint(0),
        types.wrap_uint(2 ** 32 - 1), types.wrap_ulong(Buffer.alloc(8, 255)), types.wrap_byte(-128), types.wrap_short(-32768),
        types.wrap_int(-(2 ** 31)), types.wrap_long(-(2 ** 50)), types.wrap_float(1.5), types.wrap_double(NaN),
        types.Decimal32(Buffer.alloc(4, 1)), types.Decimal64(Buffer.alloc(8, 1)), types.Decimal128(Buffer.alloc(16, 1)),
        types.wrap_char(0x1f600), types.wrap_timestamp(1_700_000_000_000), types.wrap_uuid(Buffer.alloc(16, 7)),
        types.wrap_binary(Buffer.alloc(300, 255)), types.wrap_string('Zürich 😀'), types.wrap_symbol('a:b'),
      ];
      const compound = [
        types.wrap_list([]), types.wrap_map({ a: [1, { b: null }] }), types.wrap_array([1, 2], 0x71),
        types.wrap_symbolic_map({ key: 1 }), types.wrap_described('here', 'example:url'),
      ];
      const sent = rhea.message.encode({
        application_properties: Object.fromEntries(simple.map((value, i) => [`p${i}`, value])),
        body: types.wrap_list([...simple, ...compound]),
      });
      assert.equal((await send(sender, sent, undefined, 0)).remote_state.error, undefined);

      // rhea turns most types into plain numbers, so compare what it is given to decode.
      const { decode } = rhea.message;
      let received;
      rhea.message.decode = (bytes) => decode((received = bytes));
      try {
        await (await openReceiver(connection, queue)).take();
      } finally {
        rhea.message.decode = decode;
      }
      const bare = (bytes) => bytes.subarray(bytes.indexOf(Buffer.from([0x00, 0x53, 0x73]))).toString('hex');
      assert.equal(bare(received), bare(sent));
    });

    // rhea writes it before the body, against the standard's order.
    scenario('a footer', async ({ connection, queue, sender }) => {
      await send(sender, { body: 'a', footer: { 'x-opt-seal': 7 } });
      const { message } = await (await openReceiver(connection, queue)).take();
      assert.deepEqual([message.body, message.footer], ['a', { 'x-opt-seal': 7 }]);
    });

    scenario('no-local', async ({ t, connection }) => {
      const topic = `topic://${name()}`;
      const filter = { 'no-local': types.wrap_described([], 'apache.org:no-local-filter:list') };
      const receiver = await openReceiver(connection, { address: topic, filter });
      await send(await openSender(connection, topic), { body: 'own' });
      await send(await openSender(await connect(t, options), topic), { body: 'foreign' });
      assert.equal((await receiver.take()).message.body, 'foreign');
    });

    scenario('a message of many frames', async ({ t, queue, sender }) => {
      const body = Array.from({ length: 200_000 }, (_, i) => i).join();
      await send(sender, { body });
      const receiver = await openReceiver(await connect(t, { ...options, max_frame_size: 4096 }), queue);
      assert.ok((await receiver.take()).message.body === body);
    });

    scenario('more messages than a session window holds keep their order', async ({ connection, queue, sender }) => {
      const count = 5000;
      const receiver = await openReceiver(connection, queue, { autoaccept: true });
      for (let n = 0; n < count; n++) {
        while (!sender.sendable()) await once(sender, 'sendable');
        sender.send({ body: n, durable: true });
      }
      for (let n = 0; n < count; n++) assert.equal((await receiver.take()).message.body, n);
    });

    scenario('pre-settled both ways', async ({ connection, queue }) => {
      (await openSender(connection, queue, { snd_settle_mode: 1 })).send({ body: 'a' });
      const { message, delivery } = await (await openReceiver(connection, queue, { snd_settle_mode: 1 })).take();
      assert.deepEqual([message.body, delivery.remote_settled, await depth(queue)], ['a', true, 0]);
    });

    scenario('a receiver that settles second', async ({ connection, queue, sender }) => {
      await send(sender, { body: 'a' });
      const receiver = await openReceiver(connection, queue, { snd_settle_mode: 0, rcv_settle_mode: 1 });
      (await receiver.take()).delivery.accept();
      await once(receiver, 'settled');
      assert.equal(await depth(queue), 0);
    });

    scenario('outcomes', async ({ connection, queue, sender }) => {
      const refused = await send(sender, { body: 'x'.repeat(200) });
      assert.equal(refused.remote_state.error.condition, 'amqp:link:message-size-exceeded');

      await send(sender, { body: 'a' });
      const receiver = await openReceiver(connection, queue);
      const counts = [];
      for (const settle of [(d) => d.release(), (d) => d.modified({ delivery_failed: true }), (d) => d.accept()]) {
        const { message, delivery } = await receiver.take();
        counts.push(message.delivery_count ?? 0);
        settle(delivery);
      }
      await close(receiver);
      assert.deepEqual([counts, await depth(queue)], [[0, 0, 1], 0]);
    }, { maxMsgSize: 100 });

    scenario('a selector, then a drain', async ({ connection, queue, sender }) => {
      for (const region of ['us', 'eu', 'asia']) await send(sender, { body: region, application_properties: { region } });
      const receiver = await openReceiver(connection, { address: queue, filter: rhea.filter.selector("region = 'eu'") }, { credit_window: 0 });
      const bodies = [];
      receiver.on('message', ({ message }) => bodies.push(message.body));
      receiver.add_credit(10);
      receiver.drain_credit();
      await once(receiver, 'receiver_drained');
      assert.deepEqual(bodies, ['eu']);
    });

    scenario('a reply to a dynamic node, by the anonymous relay', async ({ t, connection, queue, sender }) => {
      const replies = await openReceiver(connection, { dynamic: true });
      await send(sender, { body: 'ping', reply_to: replies.source.address, message_id: 7 });

      const responder = await connect(t, options);
      const { message: request } = await (await openReceiver(responder, queue)).take();
      await send(await openSender(responder, {}), { to: request.reply_to, correlation_id: request.message_id, body: 'pong' });
      const { message: reply } = await replies.take();
      assert.deepEqual([reply.correlation_id, reply.body], [7, 'pong']);
    });

    // rhea has no calls for transactions, and warns of each type that it does not know.
    scenario('a transaction consumes at commit and not at rollback', async ({ connection, queue, sender }) => {
      await send(sender, { body: 'a' });
      const receiver = await openReceiver(connection, queue);
      const coordinator = connection.open_sender({});
      coordinator.local.attach.target = described(COORDINATOR, types.wrap_symbol('amqp:local-transactions'));
      await once(coordinator, 'sendable');
      for (const fail of [true, false]) {
        const declared = await control(coordinator, described(DECLARE));
        const id = declared.remote_state.value[0];
        const { delivery } = await receiver.take();
        delivery.update(false, described(TRANSACTIONAL_STATE, id, described(ACCEPTED)));
        await once(receiver, 'settled');
        assert.equal(await depth(queue), 1);
        await control(coordinator, described(DISCHARGE, id, fail));
        assert.equal(await depth(queue), fail ? 1 : 0);
      }
    });

    scenario('attaching again steals the link', async ({ t, queue, sender }) => {
      const same = { ...options, container_id: name() };
      const first = await openReceiver(await connect(t, same), queue, { name: 'link' });
      const stolen = once(first, 'receiver_error');
      const second = await openReceiver(await connect(t, same), queue, { name: 'link' });
      await stolen;
      assert.equal(first.error.condition, 'amqp:link:stolen');
      await send(sender, { body: 'a' });
      assert.equal((await second.take()).message.body, 'a');
    });

    scenario('a missing queue and a wrong password are refused', async ({ t, connection }) => {
      const missing = connection.open_receiver(name());
      await once(missing, 'receiver_error');
      assert.equal(missing.error.condition, 'amqp:not-found');

      const username = name();
      await configure(`/clientUsernames/${username}`, { enabled: true, password: 'secret' });
      await connect(t, { ...options, username, password: 'secret' });
      const refused = rhea.create_container().connect({ ...options, username, password: 'wrong', reconnect: false });
      refused.on('disconnected', () => {});
      const [{ error }] = await once(refused, 'connection_error');
      assert.equal(error.condition, 'amqp:unauthorized-access');
    });
  });
}
