package security_test

import (
	"net/http"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

func TestWithdrawnAccessDisconnectsOnlyThoseWhoHadIt(t *testing.T) {
	b := start(t)
	b.put(vpn+"/clientUsernames/bystander", object{"enabled": true})
	b.patch(vpn+"/clientUsernames/default", object{"enabled": false})
	for name, withdraw := range map[string]func(*scene){
		"Disabled": func(s *scene) { s.patch(s.userPath(), object{"enabled": false}) },
		"Deleted":  func(s *scene) { s.Configure(http.MethodDelete, s.userPath(), nil) },
		"Password": func(s *scene) { s.patch(s.userPath(), object{"password": "new"}) },
		"Address":  func(s *scene) { s.patch(s.aclPath(), object{"clientConnectDefaultAction": "disallow"}) },
	} {
		b.onEach(t, name, b.plain(), func(s *scene) {
			c, bystander := s.connect(s.addUser()), s.connect(login{username: "bystander"})
			s.patch(s.profilePath(), object{"maxSubscriptionCount": 5})
			s.stays(c)
			withdraw(s)
			s.isThrownOut(c)
			s.stays(bystander)
		})
	}
}

// allowsOrEnds requires that forbidden does not arrive: either the subscription
// has ended, or allowed, which was sent after it, comes next.
func (s *scene) allowsOrEnds(arrivals <-chan string, allowed string) {
	s.Helper()
	if got := harness.Receive(s, "a message or the end", arrivals); got != allowed && (got != "" || s.port.protocol == mqtt) {
		s.Errorf("got %q, want %q", got, allowed)
	}
}

func TestAChangedRuleAppliesToConnectedClients(t *testing.T) {
	b := start(t)
	all := b.plain()
	b.onEach(t, "Publish", all, func(s *scene) {
		c := s.connect(s.addUser())
		check(s, c.publish(s.topic("a"), guaranteed))
		s.except(publishing, s.topic("a"))
		s.refused(c.publish(s.topic("a"), guaranteed), forbidden)
		s.dropException(publishing, s.topic("a"))
		check(s, c.publish(s.topic("a"), guaranteed))
		s.put(s.aclPath()+"-closed", object{"clientConnectDefaultAction": "allow"})
		s.patch(s.userPath(), object{"aclProfileName": s.name + "-closed"})
		s.refused(c.publish(s.topic("a"), guaranteed), forbidden)
	})
	b.onEach(t, "GuaranteedSend", all, func(s *scene) {
		c := s.connect(s.addUser())
		s.stays(c)
		s.patch(s.profilePath(), object{"allowGuaranteedMsgSendEnabled": false})
		s.refused(c.publish(s.topic("a"), guaranteed), forbidden)
	})
	for name, m := range map[string]mode{"DirectSubscription": direct, "GuaranteedSubscription": guaranteed} {
		b.onEach(t, name, b.subscribers(), func(s *scene) {
			seen := s.listen(s.connect(s.addUser()), s.topic(">"), m)
			s.send(s.topic("before"))
			s.next(seen, s.topic("before"))
			s.except(subscribing, s.topic("secret"))
			s.send(s.topic("secret"), s.topic("open"))
			s.allowsOrEnds(seen, s.topic("open"))
		})
	}
	for rule, exception := range map[string]string{sharing: "group", subscribing: "*/secret"} {
		leaves := func(m mode) func(*scene) {
			return func(s *scene) {
				filter := "#share/group/" + s.topic(">")
				s.listen(s.connect(s.addUser()), filter, m)
				remaining := s.listen(s.connect(login{}), filter, m)
				s.except(rule, exception)
				for range 4 {
					s.send(s.topic("secret"))
					s.next(remaining, s.topic("secret"))
				}
			}
		}
		b.onEach(t, "DirectGroupMember/"+rule, b.subscribers(), leaves(direct))
		b.onEach(t, "GuaranteedGroupMember/"+rule, all[1:3], leaves(guaranteed))
	}
	for name, withdraw := range map[string]func(*scene){
		"Permission":        func(s *scene) { s.patch(harness.QueuePath(s.name), object{"permission": "read-only"}) },
		"GuaranteedReceive": func(s *scene) { s.patch(s.profilePath(), object{"allowGuaranteedMsgReceiveEnabled": false}) },
	} {
		b.onEach(t, name, []port{all[0], all[2]}, func(s *scene) {
			s.CreateQueue(s.name, nil)
			seen := s.listen(s.connect(s.addUser()), s.queueTopic(), guaranteed)
			withdraw(s)
			s.send(s.queueTopic())
			s.next(seen, "")
			equal(s, "depth", s.Depth(s.name), 1)
		})
	}
	b.onEach(t, "Will", all[1:2], func(s *scene) {
		who, seen := s.addUser(), s.listen(s.stranger(), s.topic(">"), direct)
		secret, open := s.connectMQTT(who, withWill(s.topic("secret"))), s.connectMQTT(who, withWill(s.topic("open")))
		s.except(publishing, s.topic("secret"))
		before := s.deniedPublishes()
		check(s, secret.socket.Close())
		harness.Eventually(s, "the will is refused", func() bool { return s.deniedPublishes() > before })
		check(s, open.socket.Close())
		s.next(seen, s.topic("open"))
	})
}

func TestAChangedRuleAppliesToWhatAClientLeftBehind(t *testing.T) {
	b := start(t)
	s := b.scene(t, b.plain()[1])
	who := s.addUser()
	session := s.connectMQTT(who, withSession("id"))
	s.listen(session, s.topic(">"), guaranteed)
	check(t, session.Disconnect(&paho.Disconnect{}))
	c, err := dialSMF(s, b.plain()[0], who)
	check(t, err)
	owner := c.(*smfConn)
	check(t, owner.CreateQueue(owner.ctx, s.name, client.EndpointOptions{}))
	check(t, owner.SubscribeQueue(owner.ctx, s.name, s.topic(">")))
	s.send(s.topic("secret/queued"))

	s.except(subscribing, s.topic("secret/>"))
	s.send(s.topic("secret/later"))
	b.Crash()
	s.send(s.topic("secret/restarted"), s.topic("open"))
	s.next(s.connectMQTT(who, withSession("id")).arrivals, s.topic("open"))
	equal(t, "messages in the queue, from before the change or allowed", s.Depth(s.name), 2)
}
