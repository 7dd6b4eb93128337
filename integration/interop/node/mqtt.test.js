import assert from 'node:assert/strict';
import { Buffer } from 'node:buffer';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import mqtt from 'mqtt';
import rhea from 'rhea';
import * as amqp from './amqp.js';
import { address, collect, name, patience } from './broker.js';

for (const url of [`mqtt://${address('MQTT')}`, `ws://${address('MQTT_WS')}`]) {
  // Adds take(), for the next PUBLISH packet, and connack. The client ends with the test t.
  async function connect(t, options) {
    const client = mqtt.connect(url, { protocolVersion: 5, reconnectPeriod: 0, ...options });
    const next = collect(client, 'message');
    client.take = async () => (await next())[2];
    [client.connack] = await once(client, 'connect');
    t.after(() => client.endAsync(true));
    return client;
  }

  async function subscriber(t, topic, options) {
    const client = await connect(t, options);
    await client.subscribeAsync(topic, { qos: 2 });
    return client;
  }

  describe(`MQTT.js over ${new URL(url).protocol}//`, () => {
    for (const protocolVersion of [4, 5]) {
      test(`each QoS keeps its order at protocol level ${protocolVersion}`, patience, async (t) => {
        const topic = name();
        const [to, from] = [await subscriber(t, `${topic}/+`, { protocolVersion }), await connect(t, { protocolVersion })];
        const payloads = Array.from({ length: 200 }, (_, n) => Buffer.alloc(n * n, n));
        for (const qos of [0, 1, 2]) {
          await Promise.all(payloads.map((payload) => from.publishAsync(`${topic}/é`, payload, { qos })));
          for (const payload of payloads) {
            const got = await to.take();
            assert.deepEqual([got.topic, got.qos, got.payload], [`${topic}/é`, qos, payload]);
          }
        }
      });

      test(`a session collects while away at protocol level ${protocolVersion}`, patience, async (t) => {
        const topic = name();
        const session = { protocolVersion, clientId: name(), clean: false, properties: { sessionExpiryInterval: 600 } };
        await (await subscriber(t, topic, session)).endAsync();
        await (await connect(t)).publishAsync(topic, 'away', { qos: 1 });
        const back = await connect(t, session);
        assert.deepEqual([back.connack.sessionPresent, String((await back.take()).payload)], [true, 'away']);
      });
    }

    test('a retained will', patience, async (t) => {
      const topic = name();
      const watcher = await subscriber(t, topic);
      (await connect(t, { will: { topic, payload: 'lost', qos: 1, retain: true } })).stream.destroy();
      assert.equal(String((await watcher.take()).payload), 'lost');
      const retained = await (await subscriber(t, topic)).take();
      assert.deepEqual([String(retained.payload), retained.retain], ['lost', true]);
    });

    test('topic aliases and subscription identifiers', patience, async (t) => {
      const topic = name();
      const client = await connect(t, { autoAssignTopicAlias: true, properties: { topicAliasMaximum: 4 } });
      await client.subscribeAsync(topic, { qos: 1, properties: { subscriptionIdentifier: 7 } });
      const next = collect(client, 'message');
      for (const payload of ['a', 'b', 'c']) {
        await client.publishAsync(topic, payload, { qos: 1 });
        const [gotTopic, got, { properties }] = await next();
        assert.deepEqual([gotTopic, String(got), properties.subscriptionIdentifier], [topic, payload, 7]);
      }
    });

    test('a shared subscription gives each message to one member', patience, async (t) => {
      const topic = name();
      const members = [await subscriber(t, `$share/g/${topic}`), await subscriber(t, `$share/g/${topic}`)];
      const sent = Array.from({ length: 20 }, (_, n) => n);
      const got = [];
      const all = new Promise((resolve) => {
        for (const member of members) member.on('message', (_, payload) => got.push(Number(payload)) === sent.length && resolve());
      });
      for (const n of sent) await members[0].publishAsync(topic, String(n), { qos: 1 });
      await Promise.all([all, ...members.map((member) => member.take())]);
      assert.deepEqual(got.sort((a, b) => a - b), sent);
    });

    test('a request that rhea answers', patience, async (t) => {
      const topic = name();
      const responder = await amqp.connect(t, amqp.transports.TCP);
      const requests = await amqp.openReceiver(responder, `topic://${topic}`);
      const requester = await connect(t, { properties: { requestResponseInformation: true } });
      const correlationData = Buffer.from([0, 255]);
      const responseTopic = requester.connack.properties.responseInformation;
      await requester.publishAsync(topic, 'ping', { qos: 1, properties: { responseTopic, correlationData, payloadFormatIndicator: true } });

      const { message } = await requests.take();
      const correlation_id = rhea.types.wrap_binary(message.correlation_id); // rhea would send a Buffer as a uuid
      await amqp.send(await amqp.openSender(responder, message.reply_to), { correlation_id, body: { asked: message.body } });
      const reply = await requester.take();
      assert.deepEqual([JSON.parse(reply.payload), reply.properties.correlationData], [{ asked: 'ping' }, correlationData]);
    });
  });
}
